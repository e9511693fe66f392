package bake

import (
	"fmt"
	"time"

	"sluice/internal/plain"
	"sluice/internal/release"
)

const (
	// noticeAfter lets a guard that was armed a moment ago find its instances.
	noticeAfter = 500 * time.Millisecond
	// trustAfter is how long a baseline must serve before an outage is over. Docker, too, takes a container
	// that has run for ten seconds to have started.
	trustAfter = 10 * time.Second
	// maxReturns keeps a baseline that comes and goes from taking traffic from its fix for ever.
	maxReturns = 2
)

// Arm is one side of the comparison.
type Arm string

// The arms.
const (
	Neither  Arm = ""
	Baseline Arm = "baseline"
	Canary   Arm = "canary"
)

// Outage follows a release that began while no baseline instance could serve. For as long as that lasts,
// the plan's steps run with all traffic on the canary.
type Outage struct {
	AtStart bool `json:"atStart,omitempty"`
	Now     bool `json:"now,omitempty"`
	// Uncompared is the first step that ran without a baseline and has not been repeated with one, or 0.
	Uncompared int `json:"uncompared,omitempty"`
	Returns    int `json:"returns,omitempty"`
}

func (o *Outage) noteUncompared(step int) {
	if o.Uncompared == 0 {
		o.Uncompared = step
	}
}

// followOutage moves traffic when the baseline of such a release returns, or goes again.
func (m *machine) followOutage(r Reading) bool {
	outage := &m.Outage
	switch {
	case !outage.AtStart || m.Paused:
		return false
	case m.Step == 0:
		outage.Now = r.Down == Baseline
		return false
	case outage.Now && r.Down == Neither && r.Steady >= trustAfter && outage.Returns < maxReturns:
		outage.Now = false
		outage.Returns++
	case !outage.Now && r.Down == Baseline && r.Steady >= noticeAfter && m.Percent < 100:
		outage.Now = true
	}
	switch {
	case outage.Now && m.Percent < 100:
		m.grow(Move{Step: m.Step, Percent: 100})
	case !outage.Now && outage.Uncompared > 0:
		step := outage.Uncompared
		outage.Uncompared, m.Skipping = 0, false
		m.record(release.EventAlarm, "the baseline serves again, so the plan goes on with a comparison", "")
		m.enter(step)
	default:
		return false
	}
	return true
}

// noteAvailability announces an arm that cannot serve, which leaves all traffic to the other, and its return.
func (m *machine) noteAvailability(r Reading) {
	down := r.Down
	if down == Baseline && (m.Percent == 100 || m.Outage.AtStart && !m.Paused) {
		down = Neither // it had no traffic to lose, or followOutage speaks for it
	}
	if down == m.Down || m.Step == 0 || r.Steady < noticeAfter {
		return
	}
	m.Down = down
	share := fmt.Sprintf("%s has %s of traffic", m.Canary, plain.Percent(m.Share()))
	switch {
	case down != Neither:
		m.record(release.EventAlarm, fmt.Sprintf("no %s instance can serve, so %s and the step's clock has stopped", down, share), "")
	case r.Down == Neither:
		m.record(release.EventAlarm, "both versions serve again, and "+share, "")
	}
}
