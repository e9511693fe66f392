package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

// view prints one line per event. On a terminal it also keeps a live panel below them.
type view struct {
	out    io.Writer
	styles styles
	// size is nil when out is not a terminal.
	size func() (width, height int)
	// drawn holds the width of each panel line now on the screen.
	drawn []int
}

func newView(out io.Writer) *view {
	v := &view{out: out, styles: newStyles(out)}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		v.size = func() (int, int) {
			if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 1 && height > 1 {
				return width, height
			}
			return 80, 24
		}
	}
	return v
}

// refresh is how long the view can go without a new reading.
func (v *view) refresh() time.Duration {
	if v.size != nil {
		return time.Second
	}
	return 25 * time.Second
}

func (v *view) note(text string) {
	fmt.Fprintln(v.out, v.erase()+v.styles.strong.Render(plain.Line(text)))
}

func (v *view) clear() { fmt.Fprint(v.out, v.erase()) }

// show adds the fresh events and redraws the panel, in one write so that nothing flickers.
func (v *view) show(r api.Release, fresh []release.Event) {
	var screen strings.Builder
	screen.WriteString(v.erase())
	for _, event := range fresh {
		if event.Kind != release.EventEnded { // finish says it better
			screen.WriteString(v.styles.event(event) + "\n")
		}
	}
	if v.size != nil && r.Phase != release.Ended {
		width, height := v.size()
		lines := append([]string{""}, v.styles.panel(r.Release, time.Now())...)
		// A line that wrapped or scrolled away could not be erased.
		for _, line := range lines[:min(len(lines), height-1)] {
			line = ansi.Truncate(line, width-1, "…")
			screen.WriteString(line + "\n")
			v.drawn = append(v.drawn, ansi.StringWidth(line))
		}
	}
	fmt.Fprint(v.out, screen.String())
}

// erase returns the codes that remove the panel, allowing for a window that has narrowed since.
func (v *view) erase() string {
	if len(v.drawn) == 0 {
		return ""
	}
	width, _ := v.size()
	rows := 0
	for _, drawn := range v.drawn {
		rows += max(1, (drawn+width-1)/width)
	}
	v.drawn = nil
	return "\r" + ansi.CursorUp(rows) + ansi.EraseScreenBelow
}

func (v *view) finish(r api.Release) {
	var lines []string
	if evidence := v.styles.evidence(r.Progress); v.size != nil && len(evidence) > 0 {
		lines = append(append(lines, evidence...), "")
	}
	lines = append(lines, v.styles.verdict(r.Release), v.styles.faint.Render(plain.Line(r.URL)))
	fmt.Fprintln(v.out, v.erase()+strings.Join(lines, "\n"))
}
