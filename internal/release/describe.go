package release

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"

	"sluice/internal/plain"
)

// Label names what is being released, even before preflight has resolved the version.
func (r Release) Label() string {
	asked := "new variables"
	if r.Request.Up {
		asked = "from its Compose files"
	}
	if r.Request.Rollback {
		asked = "previous version"
	}
	return cmp.Or(r.Canary.Name, r.Request.Version, r.Request.Image, asked)
}

// Title is the service and the label.
func (r Release) Title() string { return r.Service + " " + r.Label() }

// State is the outcome or, until there is one, the phase with the canary's share.
func (s Status) State() string {
	switch {
	case s.Outcome != "":
		return string(s.Outcome)
	case s.Percent > 0 || s.Step > 0 && s.Phase != Aborting:
		return string(s.Phase) + " at " + plain.Percent(s.Percent)
	default:
		return string(s.Phase)
	}
}

// State is Status.State, except that a finished rollback says what it did. Its outcome is "promoted", which would mislead.
func (r Release) State() string {
	if r.Request.Rollback && r.Outcome == Promoted {
		return "rolled back to " + r.Label()
	}
	return r.Status.State()
}

// Elapsed is how long the release took, or has taken by now.
func (r Release) Elapsed(now time.Time) time.Duration {
	if !r.EndedAt.IsZero() {
		now = r.EndedAt
	}
	return max(0, now.Sub(r.StartedAt))
}

// Tone is the colour that a status deserves.
type Tone string

// The tones.
const (
	Good    Tone = "good"
	Bad     Tone = "bad"
	Waiting Tone = "waiting"
	Busy    Tone = "busy"
)

// Icon stands for the tone where there is no colour.
func (t Tone) Icon() string {
	return map[Tone]string{Good: "✅", Bad: "❌", Waiting: "⚠️", Busy: "⏳"}[t]
}

// Tone sorts the status for display.
func (s Status) Tone() Tone {
	switch {
	case s.Outcome.ExitCode() == 0:
		return Good
	case s.Outcome == RolledBack || s.Outcome == Failed || s.Phase == Aborting:
		return Bad
	case s.Outcome != "" || s.Phase == Paused || s.Phase == AwaitingApproval:
		return Waiting
	default:
		return Busy
	}
}

// NextMove gives the commands that a waiting release needs from an operator, if it needs any.
func (s Status) NextMove() string {
	verb, waiting := map[Phase]Signal{Paused: SignalResume, AwaitingApproval: SignalApprove}[s.Phase]
	if !waiting {
		return ""
	}
	return "sluice " + string(verb) + " " + s.Service + ", or sluice abort " + s.Service
}

// Deadline says when a step that still lacks evidence will give up, and what happens then. It is "" if none will.
func (r Release) Deadline(now time.Time) string {
	if r.Progress.Deadline.IsZero() || r.Phase != Baking && r.Phase != Holding {
		return ""
	}
	then := "ends as inconclusive"
	if r.Plan.PauseIfInconclusive {
		then = "pauses"
	}
	return "without that, the release " + then + " in " + plain.Span(max(0, r.Progress.Deadline.Sub(now)))
}

// StageState is how far a release has got with a stage.
type StageState string

// The states.
const (
	StageDone    StageState = "done"
	StageCurrent StageState = "current"
	StageStopped StageState = "stopped"
	StageAhead   StageState = "ahead"
)

// Stage is a step of the plan, or the promotion that follows them.
type Stage struct {
	Label string
	State StageState
}

// Stages lays the plan out for display.
func (s Status) Stages() []Stage {
	var stages []Stage
	if s.Plan.Rehearsal == RehearseOnly {
		return nil
	}
	add := func(label string) {
		state := StageAhead
		switch step := len(stages) + 1; {
		case step < s.Step || s.Outcome == Promoted:
			state = StageDone
		case step == s.Step && (s.Phase == Ended || s.Phase == Aborting):
			state = StageStopped
		case step == s.Step:
			state = StageCurrent
		}
		stages = append(stages, Stage{label, state})
	}
	for _, step := range s.Plan.Steps {
		label := plain.Percent(step.Percent) + " for " + step.Bake.String()
		if step.Approval {
			label += " + approval"
		}
		add(label)
	}
	add("100%")
	return stages
}

// Line is the message, with the actor if it does not name them already.
func (e Event) Line() string {
	if e.Actor == "" || strings.Contains(e.Message, "by "+e.Actor) {
		return e.Message
	}
	return e.Message + " (" + e.Actor + ")"
}

// Actor is how the record names a caller: by its token, then by whatever it claims for itself.
func Actor(token, claimed string) string {
	if claimed == "" {
		return token
	}
	return plain.Clip(token+" for "+plain.Line(claimed), MaxText/utf8.UTFMax)
}
