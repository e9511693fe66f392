package bake

import (
	"slices"

	"sluice/internal/release"
)

// Input is something that has happened: one of the types below, a Signal or a Reading.
type Input interface{ apply(*machine) }

// Enter moves to a phase that comes before or after the bake. Without a message, nothing is recorded.
type Enter struct {
	Phase          release.Phase
	Kind           release.EventKind
	Message, Actor string
}

func (e Enter) apply(m *machine) {
	m.Phase = e.Phase
	switch e.Kind {
	case release.EventPromoting:
		m.Percent, m.Down, m.Withheld = 100, Neither, false
	case release.EventAborting:
		m.Percent, m.Down = 0, Neither
	}
	if e.Message != "" {
		m.record(e.Kind, e.Message, e.Actor)
	}
}

// Cleared brings what preflight has settled.
type Cleared struct {
	Canary string
	Plan   release.Plan
	// Outage says that no baseline instance can serve.
	Outage bool
}

func (c Cleared) apply(m *machine) {
	m.Canary, m.Plan = c.Canary, c.Plan
	m.Outage = Outage{AtStart: c.Outage}
}

// Begin starts the bake.
type Begin struct {
	// Sequence is that of the last weights that were set.
	Sequence int64
	// Again is set for a release that was handed over, whose canaries and weights must first be made sure of.
	Again bool
}

func (b Begin) apply(m *machine) {
	if m.Over() {
		return
	}
	m.Sequence, m.Round = b.Sequence, b.Sequence
	m.Paused, m.Passed = m.Phase == release.Paused, m.Step == 0 || m.Phase == release.AwaitingApproval
	for step := 1; step <= m.Step; step++ {
		if percent := m.stage(step).Percent; percent < 100 {
			m.Compared = Move{Step: step, Percent: percent}
		}
	}
	switch {
	case b.Again:
		m.grow(Move{Step: m.Step, Percent: m.Percent, Afresh: !m.Passed})
	case len(m.Stage().Checks) > 0 || m.Outage.AtStart: // a reading tells whether the outage still lasts
		m.proceed()
	default:
		m.enter(1)
	}
}

// Done says that the task in progress has succeeded.
type Done struct{}

func (Done) apply(m *machine) {
	switch m.Doing {
	case Growing:
		m.grown()
	case Shifting:
		m.shifted()
	case Announcing:
		m.Shown, m.Announcing = slices.Concat(m.Shown, m.Announcing), nil
		m.proceed()
	case Committing:
		m.Committed, m.Doing, m.Phase = true, Nothing, release.Promoting
		m.do(End{})
		m.replayDeferred()
	case Nothing, Watching:
	}
}

// Refused says that a guard would not commit yet.
type Refused struct{}

func (Refused) apply(m *machine) {
	if m.Doing == Committing {
		m.watch(Watch{Later: true})
		m.replayDeferred()
	}
}

// Failed says that a task or a check has failed for good, or that the release was cancelled.
type Failed struct{ Ending *release.Ending }

func (f Failed) apply(m *machine) { m.end(f.Ending) }
