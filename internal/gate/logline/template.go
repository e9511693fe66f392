package logline

import (
	"regexp"
	"slices"
	"strings"
)

// Template is what stays the same each time that an error is written.
type Template struct {
	Kind string `json:"kind,omitempty"`
	// Words are sorted, and each is there once.
	Words []string `json:"words,omitempty"`
}

const (
	mostWords, longestWord = 24, 40
	// alikeShare is how much of two templates' words must be common to both. It lets one word in four be a name or a key.
	alikeShare = 0.7
)

var (
	// value matches what differs between occurrences: a quoted word, or anything with a digit, a slash or an at sign in it.
	value = regexp.MustCompile(`"[^"\s]*"|'[^'\s]*'|[^\s=(),;]*[\d/@][^\s(),;]*`)
	word  = regexp.MustCompile(`\pL[\pL_]+`)
	// framing is what loggers add to every line, which would make short messages look alike.
	framing = strings.Fields("error err fatal critical severe level lvl msg time ts am pm utc gmt mon tue wed thu fri sat sun " +
		"jan feb mar apr may jun jul aug sep oct nov dec")
)

// Template leaves out the event's times, numbers, paths and quoted values.
func (e Event) Template() Template {
	t := Template{Kind: e.Kind[:min(len(e.Kind), longestWord)]}
	for _, w := range word.FindAllString(strings.ToLower(value.ReplaceAllString(e.Message, " ")), -1) {
		if len(t.Words) < mostWords && len(w) <= longestWord && !slices.Contains(framing, w) && !slices.Contains(t.Words, w) {
			t.Words = append(t.Words, w)
		}
	}
	slices.Sort(t.Words)
	return t
}

// Alike reports whether two templates are of one error, with at most a few words that vary.
func (t Template) Alike(other Template) bool {
	if t.Kind != other.Kind {
		return false
	}
	common := 0
	for _, w := range t.Words {
		if _, found := slices.BinarySearch(other.Words, w); found {
			common++
		}
	}
	// An exception's whole text may be one value, as in "KeyError: alice".
	if t.Kind != "" && max(len(t.Words), len(other.Words)) <= common+1 {
		return true
	}
	return 2*float64(common) >= alikeShare*float64(len(t.Words)+len(other.Words))
}
