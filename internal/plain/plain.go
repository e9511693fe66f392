// Package plain keeps text from users and containers inert wherever Sluice shows it.
package plain

import (
	"strconv"
	"strings"
	"unicode"
)

// Line returns text as one line that cannot steer a terminal or a CI runner. Line breaks become
// spaces, and other control characters are spelled out.
func Line(text string) string {
	var line strings.Builder
	line.Grow(len(text))
	for _, r := range text {
		switch {
		case r >= ' ' && r <= '~':
			line.WriteByte(byte(r))
		case unicode.IsSpace(r):
			line.WriteByte(' ')
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			line.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			line.WriteRune(r)
		}
	}
	// The Actions runner obeys this marker anywhere in a line.
	return strings.ReplaceAll(line.String(), "##[", "## [")
}

// Markdown returns text as one line that renders as itself, also inside a table cell.
func Markdown(text string) string {
	var escaped strings.Builder
	for _, r := range Line(text) {
		if strings.ContainsRune("\\`*_{}[]<>()#+-.!|~&:$", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

// Clip shortens text to at most limit characters, and marks the cut.
func Clip(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
