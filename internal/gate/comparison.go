package gate

import (
	"fmt"
	"math"
	"time"
)

// defaultBake spreads the stakes of a release that does not say how long it will bake.
const defaultBake = 15 * time.Minute

// Terms are the fixed conditions of a statistical gate.
type Terms struct {
	// Alpha is the chance of failing a healthy release.
	Alpha       float64
	PlannedBake time.Duration
	// Gateways is how many copies of the gate share Alpha.
	Gateways int
}

func (t Terms) stake(watched time.Duration) float64 {
	if t.PlannedBake <= 0 {
		return stakeBy(watched, defaultBake)
	}
	return stakeBy(watched, t.PlannedBake)
}

// threshold is one gateway's. Several split half of Alpha, and pool their evidence on the other half.
func (t Terms) threshold() float64 {
	if t.Gateways > 1 {
		return 2 * float64(t.Gateways) / t.Alpha
	}
	return 1 / t.Alpha
}

// Sample is new traffic that was routed at one share. A request may add to Total in one sample
// and to Bad in a later one.
type Sample struct {
	// Share is the probability with which each request was given to the canary.
	Share            float64
	Canary, Baseline Counts
}

// Comparable reports whether requests routed at a share could have gone to either arm.
func Comparable(share float64) bool { return share > 0 && share < 1 }

// Comparison fails when bad events land on the canary more often than its share explains.
// Set Terms, then call Advance before the first sample and at least once a second.
type Comparison struct {
	Terms Terms `json:"-"`
	Latch
	Bet      Bet    `json:"bet"`
	Canary   Counts `json:"canary"`
	Baseline Counts `json:"baseline"`
	// StepStart is each arm's total when the step began, canary first.
	StepStart      [2]int64      `json:"stepStart"`
	SuspendedUntil time.Duration `json:"suspendedUntil,omitempty"`
	Shared         Shared        `json:"shared,omitzero"`
}

// Advance places the stakes that have come due, and fails the gate if the baseline has settled.
func (c *Comparison) Advance(clock Clock) {
	staked := c.Terms.stake(clock.Watched)
	c.Bet.advance(clock.Now, staked)
	if c.Terms.Gateways > 1 {
		c.Shared.advance(clock, staked)
	}
	c.settle(clock.Settled)
}

// Observe weighs a sample.
func (c *Comparison) Observe(now time.Duration, s Sample) {
	if !Comparable(s.Share) || s.Canary == (Counts{}) && s.Baseline == (Counts{}) {
		return
	}
	// A failed gate keeps the figures that it fired on.
	if c.Failed {
		return
	}
	c.Canary, c.Baseline = c.Canary.Add(s.Canary), c.Baseline.Add(s.Baseline)
	if c.Accepted {
		return
	}
	canary := float64(s.Canary.Bad)
	baseline := float64(s.Baseline.Bad) + float64(s.Baseline.Total)*toleratedRate/toleratedRatio
	if c.Terms.Gateways > 1 {
		// Every gateway sees the same stall, so the product of their caps must be the usual one.
		c.Shared.Bet.score(now, s.Share, canary, baseline, math.Pow(maxGrowth, 1/float64(c.Terms.Gateways)))
	}
	c.react(now, c.Bet.score(now, s.Share, canary, baseline, maxGrowth))
}

// Repeat weighs a client that is already counted and has failed again, a Window or more later. That
// is no new evidence, but it shows that the first was no stall, so it frees what the cap held back.
func (c *Comparison) Repeat(now time.Duration, share float64) {
	if !Comparable(share) || c.decided() {
		return
	}
	earned := c.Bet.Uncapped
	held := c.Bet.score(now, share, 1, 0, maxGrowth)
	c.Bet.Uncapped = earned
	for i := range earned {
		c.Bet.Wealth[i] = min(c.Bet.Wealth[i], earned[i])
	}
	c.react(now, held)
}

func (c *Comparison) react(now time.Duration, held bool) {
	threshold := c.Terms.threshold()
	if held && now >= c.SuspendedUntil && c.Bet.Uncapped.sum() >= threshold {
		c.SuspendedUntil = now + Window
		c.Bet.read(now)
	}
	c.notice(now, c.Bet.Wealth.sum() >= threshold)
}

// Suspects reports whether the canary should get no traffic while the gate makes up its mind.
func (c *Comparison) Suspects(now time.Duration) bool {
	return !c.decided() && (c.Waiting || now < c.SuspendedUntil)
}

// Forget drops the evidence, so that only later stakes and events count.
func (c *Comparison) Forget() {
	if c.Failed {
		return
	}
	c.Waiting = false
	c.Bet.forfeit()
	c.Shared = Shared{Bet: Bet{Staked: c.Shared.Bet.Staked}}
}

// Accept lets a failure stand for the rest of the step.
func (c *Comparison) Accept() {
	c.Latch = Latch{Accepted: true}
	c.Forget()
}

// NextStep keeps the evidence, but the new step needs traffic of its own to pass.
func (c *Comparison) NextStep() {
	c.Accepted = false
	c.StepStart = [2]int64{c.Canary.Total, c.Baseline.Total}
}

// Clone returns a copy that shares no memory.
func (c Comparison) Clone() Comparison {
	c.Bet, c.Shared.Bet = c.Bet.clone(), c.Shared.Bet.clone()
	return c
}

// Report gives the verdict. The caller fills in the name and the action.
func (c *Comparison) Report(now time.Duration) Report {
	r := Report{
		Tier: Statistical, Verdict: NoEvidence, Canary: c.Canary, Baseline: c.Baseline,
		Evidence: c.Bet.Wealth.sum(), Threshold: c.Terms.threshold(),
	}
	switch {
	case c.Failed:
		r.Verdict, r.Detail = Fail, Worse(c.Canary, c.Baseline)
	case c.Accepted:
		r.Verdict, r.Detail = Pass, AcceptedDetail
	case c.Waiting:
		r.Detail = waitingDetail
	case c.Suspects(now):
		r.Detail = "a burst on the canary; waiting to see whether it lasts"
	case c.Canary.Total == c.StepStart[0]:
		r.Idle, r.Detail = true, "needs canary traffic in this step"
	case c.Baseline.Total == c.StepStart[1]:
		r.Idle, r.Detail = true, "needs baseline traffic in this step"
	default:
		r.Verdict, r.Detail = Pass, RulesOut(c.Canary, c.Baseline)
	}
	return r
}

// Worse describes a failed comparison.
func Worse(canary, baseline Counts) string {
	return fmt.Sprintf("%s on the canary against %s on the baseline", Percent(canary.Rate()), Percent(baseline.Rate()))
}
