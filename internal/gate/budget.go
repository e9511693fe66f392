package gate

import (
	"fmt"
	"time"
)

// baselineDoubt is the evidence at which the baseline no longer counts as within budget. It is far
// below the canary's threshold, so that in a shared outage the baseline gets there first.
const baselineDoubt = 5

// Budget holds the canary's rate of bad events to an absolute limit. It makes a Comparison's bet,
// with the limit as the share and good responses as the other arm.
type Budget struct {
	Terms Terms   `json:"-"`
	Limit float64 `json:"-"`
	Latch
	Canary   Spending `json:"canary"`
	Baseline Spending `json:"baseline"`
	// Blameless is set on a failure that the baseline shares, or had no traffic to be cleared of.
	Blameless bool `json:"blameless,omitempty"`
}

// Spending is one arm's counts in this step, and the bet that it is over the limit.
type Spending struct {
	Counts Counts `json:"counts"`
	Bet    Bet    `json:"bet"`
}

func (b *Budget) spend(now time.Duration, arm *Spending, c Counts) {
	if c != (Counts{}) {
		arm.Counts = arm.Counts.Add(c)
		arm.Bet.serve(c.Total)
		arm.Bet.score(now, arm.Bet.gains(b.Limit, float64(c.Bad), float64(c.Total-c.Bad)), usualPace)
	}
}

// Observe weighs finished requests.
func (b *Budget) Observe(now time.Duration, canary, baseline Counts) {
	if b.decided() {
		return
	}
	b.spend(now, &b.Canary, canary)
	b.spend(now, &b.Baseline, baseline)
	b.notice(now, b.Canary.Counts.Rate() > b.Limit && b.Canary.Bet.Wealth.sum() >= 1/b.Terms.Alpha)
}

// Advance places the stakes that have come due, and fails the gate if the baseline has settled.
func (b *Budget) Advance(clock Clock) {
	staked := b.Terms.stake(clock.Watched)
	b.Canary.Bet.advance(clock, staked, usualPace)
	b.Baseline.Bet.advance(clock, staked, usualPace)
	if b.Waiting {
		b.settle(clock.Settled)
		baseline := &b.Baseline
		b.Blameless = b.Failed && (baseline.Counts.Total == 0 || baseline.Counts.Rate() > b.Limit ||
			baseline.Bet.Wealth.sum() >= baselineDoubt)
	}
}

// Suspects is always false: both arms may be over budget, and then a suspension helps nobody.
func (b *Budget) Suspects(time.Duration) bool { return false }

// Accept lets a failure stand for the rest of the step.
func (b *Budget) Accept() {
	b.Latch, b.Blameless = Latch{Accepted: true}, false
	b.Canary.Bet.forfeit()
	b.Baseline.Bet.forfeit()
}

// NextStep starts the counts again, unless they are those of a failure.
func (b *Budget) NextStep() {
	if !b.Failed {
		b.Latch, b.Canary.Counts, b.Baseline.Counts = Latch{}, Counts{}, Counts{}
	}
}

// Clone returns a copy that shares no memory.
func (b Budget) Clone() Budget {
	b.Canary.Bet, b.Baseline.Bet = b.Canary.Bet.clone(), b.Baseline.Bet.clone()
	return b
}

// Report gives the verdict. The caller fills in the name and the action.
func (b *Budget) Report(time.Duration) Report {
	canary := b.Canary.Counts
	r := Report{
		Tier: Statistical, Verdict: NoEvidence, Canary: canary, Baseline: b.Baseline.Counts,
		Evidence: b.Canary.Bet.Wealth.sum(), Threshold: 1 / b.Terms.Alpha,
	}
	observed := fmt.Sprintf("%s on the canary against a budget of %s", Percent(canary.Rate()), Percent(b.Limit))
	switch {
	case b.Blameless:
		r.Verdict, r.Detail = Fail, observed+", and the baseline is not shown to be within it"
	case b.Failed:
		r.Verdict, r.Detail = Fail, observed
	case b.Accepted:
		r.Verdict, r.Detail = Pass, AcceptedDetail
	case canary.Total == 0:
		r.Idle, r.Detail = true, "needs canary traffic in this step"
	case canary.Rate() > b.Limit:
		r.Detail = observed + "; needs more traffic to tell that from chance"
	default:
		r.Verdict, r.Detail = Pass, observed+"; "+RulesOut(canary, Counts{})
	}
	return r
}
