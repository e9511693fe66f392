package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"sluice/internal/gate"
	"sluice/internal/plain"
	"sluice/internal/release"
)

// styles draws a release. Lip Gloss drops the colours off a terminal and under NO_COLOR.
type styles struct{ normal, strong, faint, good, warn, bad, active lipgloss.Style }

func newStyles(out io.Writer) styles {
	normal := lipgloss.NewRenderer(out).NewStyle()
	colour := func(code lipgloss.ANSIColor) lipgloss.Style { return normal.Foreground(code) }
	return styles{
		normal: normal, strong: normal.Bold(true), faint: normal.Faint(true),
		bad: colour(1), good: colour(2), warn: colour(3), active: colour(6),
	}
}

func (s styles) state(status release.Status) lipgloss.Style { return s.tone(status.Tone()).Bold(true) }

func (s styles) tone(tone release.Tone) lipgloss.Style {
	return map[release.Tone]lipgloss.Style{
		release.Good: s.good, release.Bad: s.bad, release.Waiting: s.warn, release.Busy: s.active,
	}[tone]
}

func (s styles) event(e release.Event) string {
	text, style := e.Line(), s.normal
	switch e.Kind {
	case release.EventWarning:
		text, style = "warning: "+text, s.warn
	case release.EventIgnored, release.EventGate, release.EventPaused, release.EventApproval:
		style = s.warn
	case release.EventAborting, release.EventAlarm, release.EventReverted:
		style = s.bad
	case release.EventOutput:
		text, style = "| "+text, s.faint
	}
	return s.faint.Render(e.At.Local().Format(time.TimeOnly)) + "  " + style.Render(plain.Line(text))
}

func (s styles) verdict(r release.Release) string {
	line := s.state(r.Status).Render(plain.Line(r.Title()+": "+r.State())) + " after " + plain.Span(r.Elapsed(time.Now()))
	if r.Reason != "" {
		line += ": " + plain.Line(r.Reason)
	}
	return line
}

// panel is the whole picture of a release at one moment.
func (s styles) panel(r release.Release, now time.Time) []string {
	versions := r.Label()
	if r.Baseline.Name != "" {
		versions = r.Baseline.Name + " → " + versions
	}
	lines := []string{s.strong.Render(plain.Line(r.Service+"  "+versions)) + "  " +
		s.state(r.Status).Render(plain.Line(r.State())) + "  " + s.faint.Render(plain.Span(r.Elapsed(now)))}
	row := func(label, text string) { lines = append(lines, s.faint.Render(fmt.Sprintf("%-9s", label))+text) }
	if len(r.Plan.Steps) > 0 {
		row("steps", s.steps(r.Status))
	}
	if p := r.Progress; r.Phase != release.Ended {
		if p.Bake > 0 {
			row("bake", bar(s.active, s.faint, float64(p.Baked)/float64(p.Bake), 30)+
				fmt.Sprintf("  %s of %s", plain.Span(min(p.Baked, p.Bake).Std()), p.Bake))
		}
		for _, need := range p.Needs {
			row("needs", plain.Line(need))
		}
		if deadline := r.Deadline(now); deadline != "" {
			row("deadline", deadline)
		}
	}
	for _, part := range r.PartRows(now) {
		row(part.Kind, s.tone(part.Tone).Render(plain.Line(part.Text)))
	}
	if hint := r.NextMove(); hint != "" {
		row("next", s.warn.Render(plain.Line(hint)))
	}
	return append(lines, s.evidence(r.Progress)...)
}

func (s styles) steps(status release.Status) string {
	var steps []string
	for _, stage := range status.Stages() {
		steps = append(steps, map[release.StageState]string{
			release.StageDone:    s.good.Render("✓ " + stage.Label),
			release.StageCurrent: s.active.Bold(true).Render("● " + stage.Label),
			release.StageStopped: s.bad.Render("✗ " + stage.Label),
			release.StageAhead:   s.faint.Render("○ " + stage.Label),
		}[stage.State])
	}
	return strings.Join(steps, "   ")
}

// evidence is both arms' traffic and each gate's reading, each table after a blank line.
func (s styles) evidence(p release.Progress) (lines []string) {
	if p.Baseline.Requests+p.Canary.Requests > 0 {
		const columns = "%-9s%9s %8s %8s %10s %10s %10s"
		arm := func(name string, t gate.Traffic) string {
			return fmt.Sprintf(columns, name, strconv.FormatInt(t.Requests, 10), strconv.FormatInt(t.Errors, 10),
				plain.Share(t.Errors, t.Requests), plain.Millis(t.P50), plain.Millis(t.P95), plain.Millis(t.P99))
		}
		lines = append(lines, "", s.faint.Render(fmt.Sprintf(columns, "", "requests", "errors", "rate", "p50", "p95", "p99")),
			arm("baseline", p.Baseline), arm("canary", p.Canary))
	}
	if len(p.Gates) == 0 {
		return lines
	}
	const columns = "%-18s %11s %13s  "
	lines = append(lines, "", s.faint.Render(fmt.Sprintf(columns+"%s", "gate", "canary", "baseline", "evidence against threshold")))
	for _, g := range p.Notable() {
		style, verdict := s.good, release.Reading(g)
		switch {
		case g.Verdict == gate.Fail:
			style, verdict = s.bad, strings.ToUpper(verdict)
		case g.Thin:
			style = s.faint
		case g.Verdict == gate.NoEvidence:
			style = s.warn
		}
		lines = append(lines, fmt.Sprintf(columns, plain.Clip(plain.Line(g.Name), 18), counts(g.Canary), counts(g.Baseline))+
			bar(style, s.faint, release.EvidenceShare(g), 10)+" "+style.Render(fmt.Sprintf("%-7s", verdict))+" "+
			s.faint.Render(release.EvidenceText(g)))
		if g.Verdict == gate.Fail || g.Name == gate.Routes {
			lines = append(lines, "  "+style.Render(plain.Line(g.Detail)))
		}
	}
	if names := p.Unreported(); names != "" {
		lines = append(lines, s.faint.Render(plain.Line("not reported by the app: "+names)))
	}
	if names := p.Quiet(); names != "" {
		lines = append(lines, s.faint.Render(plain.Line("quiet: "+names)))
	}
	return lines
}

func bar(full, empty lipgloss.Style, share float64, width int) string {
	filled := int(min(max(share, 0), 1) * float64(width))
	return full.Render(strings.Repeat("█", filled)) + empty.Render(strings.Repeat("░", width-filled))
}
