//go:build install

package install

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
)

// step is a block of the tutorial's commands, with the lines that the tutorial says they print.
type step struct {
	commands string
	prints   []string
}

var fenced = regexp.MustCompile("(?ms)^```(sh|text)\n(.*?)^```$")

// readTutorial returns the steps of each of the tutorial's numbered sections.
func readTutorial(t *testing.T) (sections [][]step) {
	page, err := os.ReadFile(filepath.Join(checkout(t), "docs", "tutorial.md"))
	require.NoError(t, err)
	for _, section := range strings.Split(string(page), "\n## ")[1:] {
		var steps []step
		for _, block := range fenced.FindAllStringSubmatch(section, -1) {
			if block[1] == "sh" {
				steps = append(steps, step{commands: block[2]})
			} else {
				steps[len(steps)-1].prints = strings.Split(strings.TrimSpace(block[2]), "\n")
			}
		}
		require.NotEmpty(t, steps, section)
		sections = append(sections, steps)
	}
	return sections
}

// follow runs sections as an ordinary user, in the shop's directory once there is one. An ellipsis stands for any text.
func follow(t *testing.T, m harness.Machine, sections ...[]step) {
	for _, steps := range sections {
		for _, s := range steps {
			output := m.Do("runuser --user=reader -- bash -ec " + shellquote.Join("cd ~/shop 2>/dev/null || cd\n"+s.commands))
			t.Logf("%s\n%s", s.commands, output)
			for _, line := range s.prints {
				require.Regexp(t, strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"), output)
			}
		}
	}
}
