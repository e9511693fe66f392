package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"sluice/internal/gate"
	"sluice/internal/plain"
	"sluice/internal/release"
)

// cellWidth keeps a long reason from wrapping a table. JSON has the whole text.
const cellWidth = 100

func (a *app) printJSON(result any) error {
	encoder := json.NewEncoder(a.out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// print writes result as JSON if that was asked for, and otherwise calls text.
func (a *app) print(result any, text func()) error {
	if a.json {
		return a.printJSON(result)
	}
	text()
	return nil
}

// say prints one line. Whatever the arguments hold stays text.
func (a *app) say(format string, args ...any) { say(a.out, format, args...) }

func say(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, plain.Line(fmt.Sprintf(format, args...)))
}

// table prints rows in aligned columns under a header.
func (a *app) table(header []string, rows [][]string) {
	out := bufio.NewWriter(a.out) // tabwriter writes each cell by itself
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(header, "\t"))
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(plain.Line(cell), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = errors.Join(w.Flush(), out.Flush()) // as with every print, a closed stdout is the reader's choice
}

// printFindings lists checks, and exits with code if one found a problem.
func (a *app) printFindings(findings []release.Finding, code int) error {
	err := a.print(findings, func() {
		for _, f := range findings {
			a.say("%-8s %s: %s", f.Severity, f.Check, f.Message)
		}
	})
	if release.HasProblem(findings) {
		return exitError{code, err}
	}
	return err
}

func moment(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

func counts(c gate.Counts) string { return fmt.Sprintf("%d/%d", c.Bad, c.Total) }
