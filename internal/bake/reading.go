package bake

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/internal/gate"
	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// These end a release that keeps going round.
const (
	maxRestarts  = 20
	maxFallBacks = 2
)

// Reading is how the step stands. Its figures add up from the start of the round.
type Reading struct {
	Progress release.Progress `json:"progress"`
	// Waited is the time in which the step has neither baked nor been idle.
	Waited time.Duration `json:"waited,omitempty"`

	// Tripped is the ending that a guard has recorded. The canary's traffic has stopped already.
	Tripped *release.Ending `json:"tripped,omitempty"`
	// Lost is an ending for which the version is not to blame, as when its host restarted.
	Lost *release.Ending `json:"lost,omitempty"`
	// Lapse says why the canary went unwatched, if it did.
	Lapse string `json:"lapse,omitempty"`
	// FellBack says that a guard has put back the last split, for the Trouble that the canary had at 100%.
	FellBack  bool   `json:"fellBack,omitempty"`
	Trouble   string `json:"trouble,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`

	// Withheld says that a gate keeps traffic from the canary, whatever its weight.
	Withheld bool `json:"withheld,omitempty"`

	// LastVersion says that the canary is all that can serve at this moment.
	LastVersion bool `json:"lastVersion,omitempty"`
	// Down is the arm that cannot serve, if any, and Steady how long that has been so.
	Down   Arm           `json:"down,omitempty"`
	Steady time.Duration `json:"steady,omitempty"`
}

// apply weighs what stops the canary first, then what holds it, and a pass last.
func (r Reading) apply(m *machine) {
	if m.Doing != Watching {
		return
	}
	m.Accepted = nil
	if r.Tripped != nil {
		m.end(r.Tripped)
		return
	}
	ending := m.endingFor(r)
	if ending != nil && !r.LastVersion {
		m.end(ending)
		return
	}
	m.noteAvailability(r)
	m.spare(ending)
	if ending == nil && m.fallBack(r) || m.pauseForGates(r) || m.restart(r) || m.followOutage(r) || m.restoreHold() {
		return
	}
	if ending == nil {
		m.count(r)
	}
	if (ending == nil || m.Skipping) && m.leave(r) {
		return
	}
	m.proceed()
}

// endingFor returns the ending that a reading calls for, or nil.
func (m *machine) endingFor(r Reading) *release.Ending {
	if r.Lost != nil {
		return r.Lost
	}
	if r.FellBack {
		if m.FallBacks >= maxFallBacks || m.Compared.Step == 0 || m.Outage.Now {
			return release.End(release.Inconclusive, "%s, and not for the first time, though no comparison with the baseline blames %s",
				r.trouble(), m.Canary)
		}
		return nil // the comparison decides, not the rule that fell back
	}
	if failed := r.failed(gate.Rollback); len(failed) > 0 {
		return release.Fired(failed[0].Name, failed[0].Detail)
	}
	if failed := r.failed(gate.Pause); len(failed) > 0 && m.Plan.Rehearsal == release.RehearseOnly {
		return release.Fired(failed[0].Name, failed[0].Detail) // there is no release for an operator to resume
	}
	if r.Lapse != "" && m.Restarts >= maxRestarts {
		return release.End(release.Failed, "%s, and the step has begun again %d times", r.Lapse, maxRestarts)
	}
	if lacks := m.overdue(r); lacks != "" && !m.Plan.PauseIfInconclusive {
		return release.End(release.Inconclusive, "%s", lacks)
	}
	return nil
}

func (r Reading) trouble() string { return cmp.Or(r.Trouble, "most requests failed at 100%") }

func (r Reading) failed(action gate.Action) []gate.Report {
	return slices.DeleteFunc(slices.Clone(r.Progress.Gates),
		func(g gate.Report) bool { return g.Verdict != gate.Fail || g.Action != action })
}

// overdue says what a step still lacks once it has waited as long as the plan allows, or returns "".
func (s State) overdue(r Reading) string {
	maxWait := s.Plan.MaxWait.Or(release.DefaultMaxWait)
	if r.Waited <= maxWait || s.Idle() || s.Skipping || r.Progress.Passed() || r.Lapse != "" || len(r.failed(gate.Pause)) > 0 {
		return ""
	}
	return fmt.Sprintf("after waiting %s at %s, the step still needs %s",
		timespan.Duration(maxWait), plain.Percent(s.Percent), cmp.Or(strings.Join(r.Progress.Needs, "; "), "its bake time"))
}

// spare tells operators of a canary that should be stopped but is all that can serve. Only a promote
// that follows this lets it go on.
func (m *machine) spare(ending *release.Ending) {
	if ending != nil && !slices.Contains(m.Spared, ending.Cause()) {
		m.Spared, m.Skipping = slices.Concat(m.Spared, []string{ending.Cause()}), false
		m.record(release.EventPaused, ending.NotEnforced(m.Service, m.Canary), "")
	}
}

func (m *machine) fallBack(r Reading) bool {
	if !r.FellBack {
		return false
	}
	m.FallBacks++
	m.Skipping = false
	m.record(release.EventWarning, r.trouble()+", so traffic is back at the last split for the comparison to decide", "")
	m.grow(Move{Step: m.Compared.Step, Percent: min(m.Compared.Percent, m.Percent), Afresh: true})
	return true
}

// pauseForGates announces each pausing gate that has fired, even if the release is paused already.
func (m *machine) pauseForGates(r Reading) bool {
	var names, reasons []string
	for _, g := range r.failed(gate.Pause) {
		if !m.Paused || !slices.Contains(m.Shown, g.Name) {
			names, reasons = append(names, g.Name), append(reasons, g.Name+" fired: "+g.Detail)
		}
	}
	was := m.Withheld
	m.Withheld = r.Withheld && len(r.failed(gate.Pause)) > 0
	if len(names) == 0 {
		if m.Withheld != was {
			m.record(release.EventTraffic, fmt.Sprintf("%s has %s of traffic while it is paused", m.Canary, plain.Percent(m.Share())), "")
		}
		return false
	}
	m.pause(strings.Join(reasons, "; "))
	m.Shown = slices.DeleteFunc(slices.Clone(m.Shown), func(name string) bool { return slices.Contains(names, name) })
	m.Doing, m.Announcing = Announcing, names
	m.do(Announce{})
	return true
}

func (m *machine) pause(reason string) {
	m.Paused, m.Skipping = true, false
	m.updatePhase()
	m.record(release.EventPaused, "paused: "+reason, "")
}

func (m *machine) restart(r Reading) bool {
	if r.Lapse == "" {
		return false
	}
	m.Restarts++
	m.record(release.EventWarning, r.Lapse+", so the step begins again", "")
	m.shift(Move{Step: m.Step, Percent: m.Percent, Afresh: true})
	return true
}

// restoreHold gives all traffic to a hold that was handed over with less.
func (m *machine) restoreHold() bool {
	if m.Step != m.holdStep() || m.Percent == 100 || m.Paused {
		return false
	}
	m.enter(m.Step)
	return true
}

// count passes a step that has its evidence, and pauses one that has waited too long for it.
func (m *machine) count(r Reading) {
	if lacks := m.overdue(r); lacks != "" {
		m.pause(lacks)
		return
	}
	if m.Idle() || !r.Progress.Passed() {
		return
	}
	m.Passed = true
	m.updatePhase()
	if m.awaitsApproval() {
		m.record(release.EventApproval, fmt.Sprintf("step %d has passed, and waits for approval", m.Step), "")
	}
}
