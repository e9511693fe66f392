// Package bake decides every step of a release: when traffic moves, what an operator's signal does, and
// how the release ends. It does no I/O and reads no clock.
//
// Next takes a State and an Input, and returns the new State and the Commands to carry out. The result of a
// command comes back as another input.
package bake

import (
	"slices"

	"sluice/internal/release"
)

// State is all that steering knows of a release. It survives encoding/json.
type State struct {
	Service string        `json:"service"`
	Canary  string        `json:"canary,omitempty"`
	Plan    release.Plan  `json:"plan,omitzero"`
	Phase   release.Phase `json:"phase"`

	// Step is 0 before the canary has traffic, and one past the plan's last step in the hold.
	Step int `json:"step"`
	// Percent is the share that the gateways were last given.
	Percent float64 `json:"percent"`
	// Sequence numbers the changes of weight. Round is the Sequence at which the step last began.
	Sequence int64 `json:"sequence"`
	Round    int64 `json:"round"`
	// Watches numbers the Watch commands.
	Watches int64 `json:"watches"`

	// Doing is the task in progress, and Move the change of traffic that a Grow or Shift is for.
	Doing Task `json:"doing,omitempty"`
	Move  Move `json:"move,omitzero"`

	Passed   bool `json:"passed,omitempty"`
	Approved bool `json:"approved,omitempty"`
	Paused   bool `json:"paused,omitempty"`
	// Skipping is set by promote. In a step it leads to the hold, and in the hold to the commit.
	Skipping bool `json:"skipping,omitempty"`
	// Weight is an operator's share that has yet to be set.
	Weight *float64 `json:"weight,omitempty"`
	// Deferred holds the signals that wait for a Shift or Commit to finish.
	Deferred []Signal `json:"deferred,omitempty"`

	// A pausing gate is Announcing until its firing is on the timeline, and then Shown. A resume moves the
	// shown gates to Accepted, for the next watch to pass on.
	Announcing []string `json:"announcing,omitempty"`
	Shown      []string `json:"shown,omitempty"`
	Accepted   []string `json:"accepted,omitempty"`
	Resumes    int      `json:"resumes,omitempty"`

	// Running holds the hooks in progress, and Checked the checks that have passed.
	Running []Run  `json:"running,omitempty"`
	Checked []Hook `json:"checked,omitempty"`

	// Compared is the last move that left both arms with traffic.
	Compared  Move `json:"compared,omitzero"`
	Restarts  int  `json:"restarts,omitempty"`
	FallBacks int  `json:"fallBacks,omitempty"`

	// Down is the arm that was last announced as unable to serve.
	Down   Arm    `json:"down,omitempty"`
	Outage Outage `json:"outage,omitzero"`
	// Withheld is set while a gate that has paused the release also keeps traffic from the canary.
	Withheld bool `json:"withheld,omitempty"`
	// Spared holds the causes that would have stopped the canary, had anything else been able to serve.
	Spared []string `json:"spared,omitempty"`

	// At most one of these is ever set.
	Ending    *release.Ending `json:"ending,omitempty"`
	Committed bool            `json:"committed,omitempty"`
}

// At is the state of a release that has got this far, with nothing in progress.
func At(s release.Status) State {
	return State{Service: s.Service, Canary: s.Canary.Name, Plan: s.Plan, Phase: s.Phase, Step: s.Step, Percent: s.Percent}
}

// Next applies one input.
func Next(s State, in Input) (State, []Command) {
	m := &machine{State: s}
	// Appending to a clipped slice copies it, so the caller's state is never changed.
	m.Deferred, m.Running, m.Checked = slices.Clip(s.Deferred), slices.Clip(s.Running), slices.Clip(s.Checked)
	in.apply(m)
	return m.State, m.commands
}

// Decisive reports whether a reading calls for more than another watch. Readings that do not can be left out.
func (s State) Decisive(r Reading) bool {
	_, commands := Next(s, r)
	return slices.ContainsFunc(commands, func(c Command) bool {
		_, watching := c.(Watch)
		return !watching
	})
}

// Over reports whether the canary's fate is decided.
func (s State) Over() bool { return s.Ending != nil || s.Committed }

// Idle reports whether the step's clock stands still. The gates stay armed meanwhile.
func (s State) Idle() bool { return s.Paused || s.Passed }

// Share is the canary's real part of the traffic, which is not Percent while it is withheld or one arm cannot serve.
func (s State) Share() float64 {
	switch {
	case s.Down == Baseline && s.Percent > 0:
		return 100
	case s.Down == Canary || s.Withheld:
		return 0
	}
	return s.Percent
}

// machine is a state that is being changed, and the commands so far.
type machine struct {
	State
	commands []Command
}

func (m *machine) do(c Command) { m.commands = append(m.commands, c) }

// record adds to the timeline, along with where the release now stands.
func (m *machine) record(kind release.EventKind, message, actor string) {
	m.do(Record{Kind: kind, Message: message, Actor: actor, Phase: m.Phase, Step: m.Step, Percent: m.Share()})
}

// end stops the release short. Only the first ending counts.
func (m *machine) end(ending *release.Ending) {
	if m.Over() {
		return
	}
	m.Ending, m.Doing = ending, Nothing
	m.do(End{})
	m.replayDeferred()
}
