package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"sluice/internal/gate"
	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

func underActions() bool { return os.Getenv("GITHUB_ACTIONS") == "true" }

// describeActionsRun fills in what GitHub Actions knows and the command line left out.
func describeActionsRun(req *release.Request) {
	if !underActions() {
		return
	}
	req.Repository = cmp.Or(req.Repository, os.Getenv("GITHUB_REPOSITORY"))
	req.Ref = cmp.Or(req.Ref, os.Getenv("GITHUB_SHA"))
	req.Actor = cmp.Or(req.Actor, os.Getenv("GITHUB_ACTOR"))
}

// reportToActions writes the job summary and the step's outputs. A failure to do so must not
// change the exit code, which is the release's.
func (a *app) reportToActions(r api.Release) {
	if !underActions() {
		return
	}
	outputs := fmt.Sprintf("release=%s\noutcome=%s\nversion=%s\nurl=%s\n",
		plain.Line(r.ID), plain.Line(string(r.Outcome)), plain.Line(r.Canary.Name), plain.Line(r.URL))
	if err := errors.Join(appendTo("GITHUB_OUTPUT", outputs), appendTo("GITHUB_STEP_SUMMARY", jobSummary(r))); err != nil {
		say(a.errOut, "sluice: the job summary is incomplete: %v", err)
	}
}

// appendTo adds text to the file that a variable names, if it names one.
func appendTo(variable, text string) error {
	path := os.Getenv(variable)
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func jobSummary(r api.Release) string {
	var md strings.Builder
	row := func(cells ...string) {
		for _, cell := range cells {
			md.WriteString("| " + plain.Markdown(cell) + " ")
		}
		md.WriteString("|\n")
	}
	header := func(cells ...string) {
		md.WriteString("\n")
		row(cells...)
		md.WriteString(strings.Repeat("|---", len(cells)) + "|\n")
	}
	fmt.Fprintf(&md, "### %s %s: %s\n\n", r.Tone().Icon(), plain.Markdown(r.Title()), r.State())
	if r.Reason != "" {
		md.WriteString(plain.Markdown(strings.TrimSpace(r.Reason)) + "\n\n")
	}
	fmt.Fprintf(&md, "[Release %s](<%s>), %s\n", plain.Markdown(r.ID), plain.Line(r.URL), plain.Span(r.Elapsed(time.Now())))

	if p := r.Progress; len(p.Gates) > 0 {
		header("Arm", "Version", "Requests", "Errors", "p50", "p95", "p99")
		arm := func(name, version string, t gate.Traffic) {
			row(name, version, fmt.Sprint(t.Requests), fmt.Sprint(t.Errors), plain.Millis(t.P50), plain.Millis(t.P95), plain.Millis(t.P99))
		}
		arm("baseline", r.Baseline.Name, p.Baseline)
		arm("canary", r.Canary.Name, p.Canary)
		header("Gate", "Verdict", "Canary", "Baseline", "Detail")
		for _, g := range p.Gates {
			row(g.Name, string(g.Verdict), counts(g.Canary), counts(g.Baseline), g.Detail)
		}
	}
	if len(r.Events) > 0 {
		header("UTC", "Event", "By")
		for _, event := range r.Events {
			row(event.At.UTC().Format(time.TimeOnly), event.Message, event.Actor)
		}
	}
	return md.String() + "\n"
}
