package plain_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/plain"
)

func TestLineCannotSteerATerminalOrARunner(t *testing.T) {
	for text, want := range map[string]string{
		"café ✓":              "café ✓",
		"a\r\n::error::b":     "a  ::error::b",
		"\x1b[2J\u009b31m":    `\x1b[2J\u009b31m`,
		"v1\u202e2v":          `v1\u202e2v`,
		"see ##[error]this":   "see ## [error]this",
		"broken \xff unicode": "broken \ufffd unicode",
	} {
		assert.Equal(t, want, plain.Line(text))
	}
}

func TestMarkdownStaysInItsCell(t *testing.T) {
	assert.Equal(t, `\| \!\[x\]\(y\) \<b\> \*z\*`, plain.Markdown("| ![x](y)\n<b> *z*"))
}

func TestClipCountsCharacters(t *testing.T) {
	assert.Equal(t, "ééé", plain.Clip("ééé", 3))
	assert.Equal(t, "éé…", plain.Clip("éééé", 3))
}

func TestFigures(t *testing.T) {
	assert.Equal(t, "12300", plain.Number(12345))
	assert.Equal(t, "4.25%", plain.Share(9, 212))
	assert.Equal(t, "-", plain.Share(0, 0))
}
