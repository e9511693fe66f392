package bake

import (
	"fmt"

	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// Stage is a share of traffic and what must happen there: the bake, then the approval, then the checks.
type Stage struct {
	release.Step
	Phase       release.Phase
	MinRequests int64
	Checks      []Hook
}

// Stage is the one that the release is in.
func (s State) Stage() Stage { return s.stage(s.Step) }

// holdStep is the number of the last stage, in which the canary has all traffic and the baseline stands by.
func (s State) holdStep() int { return len(s.Plan.Steps) + 1 }

func (s State) stage(step int) (stage Stage) {
	switch step {
	case 0:
		stage = Stage{Phase: release.Starting, Checks: hooks(release.Smoke, s.Plan.Hooks.Smoke)}
	case s.holdStep():
		stage = Stage{Step: release.Step{Percent: 100, Bake: timespan.Duration(s.Plan.HoldTime())}, Phase: release.Holding}
		if len(s.Plan.Steps) == 0 {
			stage.MinRequests = s.Plan.Required()
		}
	default:
		stage = Stage{Step: s.Plan.Steps[step-1], Phase: release.Baking, MinRequests: s.Plan.Required()}
	}
	if step == 0 && s.Plan.Rehearsal != "" {
		stage.Checks = append(stage.Checks, Hook{Point: release.Rehearsing})
	}
	if step == s.holdStep()-1 && s.Plan.Rehearsal != release.RehearseOnly {
		stage.Checks = append(stage.Checks, hooks(release.BeforePromotion, s.Plan.Hooks.BeforePromotion)...)
	}
	return stage
}

func (s State) awaitsApproval() bool { return s.Passed && s.Stage().Approval && !s.Approved }

func (m *machine) updatePhase() {
	switch {
	case m.Paused:
		m.Phase = release.Paused
	case m.awaitsApproval():
		m.Phase = release.AwaitingApproval
	default:
		m.Phase = m.Stage().Phase
	}
}

// Move is a change of traffic. The canaries are grown to fit it, and then the weights are shifted.
type Move struct {
	Step    int     `json:"step"`
	Percent float64 `json:"percent"`
	// Afresh makes the step begin, or begin again, with nothing counted.
	Afresh bool `json:"afresh,omitempty"`
	// Manual marks an operator's weight.
	Manual bool `json:"manual,omitempty"`
}

// enter begins a stage.
func (m *machine) enter(step int) {
	move := Move{Step: step, Percent: m.stage(step).Percent, Afresh: true}
	if m.Outage.Now {
		move.Percent = 100
	}
	m.grow(move)
}

func (m *machine) grow(move Move) {
	m.Doing, m.Move = Growing, move
	m.do(Grow{move.Percent})
}

func (m *machine) grown() {
	// The pause came while the canaries were starting. After the resume, a reading leads to the same move.
	if m.Paused && m.Move.Percent > m.Percent && !m.Move.Manual {
		m.proceed()
		return
	}
	m.shift(m.Move)
}

func (m *machine) shift(move Move) {
	m.Doing, m.Move = Shifting, move
	m.Sequence++
	m.do(Shift{m.Sequence, move.Percent})
}

func (m *machine) shifted() {
	move := m.Move
	if move.Step != m.Step {
		m.Approved, m.Weight = false, nil
		// A promote that skipped the steps does not also skip the hold.
		m.Skipping = m.Skipping && move.Step != m.holdStep()
	}
	m.Step, m.Percent = move.Step, move.Percent
	if m.Percent > 0 && m.Percent < 100 {
		m.Compared = Move{Step: m.Step, Percent: m.Percent}
	}
	message := fmt.Sprintf("%s has %s of traffic", m.Canary, plain.Percent(m.Percent))
	if move.Afresh {
		m.Round, m.Passed = m.Sequence, m.Step == 0
		if bake := m.Stage().Bake; bake > 0 {
			message += ", for " + bake.String()
		}
	}
	if m.Outage.Now {
		m.Outage.noteUncompared(m.Step)
		message += ". It is not compared, since no baseline instance can serve"
	}
	m.updatePhase()
	if m.Step > 0 {
		m.record(release.EventTraffic, message, "")
		m.startLoad()
	}
	m.proceed()
	m.replayDeferred()
}

// proceed starts the next task, when none is in progress or the watch is out of date.
func (m *machine) proceed() {
	if weight := m.Weight; weight != nil {
		m.Weight = nil
		m.grow(Move{Step: m.Step, Percent: *weight, Manual: true})
		return
	}
	m.startCheck()
	m.watch(Watch{})
}

func (m *machine) watch(w Watch) {
	m.Doing = Watching
	m.Watches++
	m.do(w)
}

// leave goes on to the next stage or the commit, if nothing holds the release here. Only a reading leads
// to it, so that no gate can have fired unseen.
func (m *machine) leave(r Reading) bool {
	_, unchecked := m.nextCheck()
	ready := m.Skipping || m.Passed && !m.awaitsApproval() && !unchecked
	switch {
	case !ready || m.Paused || m.checking():
		return false
	case m.Plan.Rehearsal == release.RehearseOnly:
		m.end(release.End(release.Rehearsed, "%s answered like the live version: %s", m.Canary, r.Progress.Evidence()))
	case m.Step < m.holdStep() && m.Skipping:
		m.enter(m.holdStep())
	case m.Step < m.holdStep():
		m.enter(m.Step + 1)
	case r.Suspended:
		return false
	default:
		m.Doing = Committing
		m.do(Commit{})
	}
	return true
}
