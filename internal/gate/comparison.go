package gate

import (
	"fmt"
	"math"
	"slices"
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
	// Freezes is set where a pause of under a second makes every request bad, as it does for latency.
	Freezes bool
	// Steady is set where no stall makes a request bad, as for the kind of a response.
	Steady bool
	// Every bets on good responses too. A sample must then hold each request's outcome with the request.
	Every bool
}

const (
	// freezeGrowth is all that one second can win when Freezes is set.
	freezeGrowth = 4
	// severeRatio is the least alternative for which such a gate suspends the canary. One that is
	// merely slow does little harm, and a suspension would only put off the verdict.
	severeRatio = 30
	// suspicion is the part of the threshold at which uncapped wealth calls for a suspension.
	suspicion = 0.1
	// inARow is how many requests apart two bad events may be, allowing for those in flight.
	inARow = 2
)

func (t Terms) pace() pace {
	p := usualPace
	if t.Freezes {
		p.perSecond = freezeGrowth
	}
	if t.Steady {
		p.perWindow *= maxGrowth
	}
	return p
}

// sharedPace allows for every gateway seeing the same stall.
func (t Terms) sharedPace() pace { return t.pace().root(t.Gateways) }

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
	// Sticky is set if the counts are of clients, which several gateways may each have counted.
	Sticky bool
}

// Swamped reports whether more of the sample is bad than the canary alone could explain, given the
// baseline's usual rate. A baseline that froze would wipe out the evidence against a slow canary,
// so such a sample is better left out. That is fair, because this never asks which arm was bad.
func (s Sample) Swamped(usual float64) bool {
	both := s.Canary.Add(s.Baseline)
	rate := s.Share + (1-s.Share)*usual
	most := float64(both.Total) * rate
	return float64(both.Bad) > most+2*math.Sqrt(most*(1-rate))+1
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
	// LastBad is the canary's total at its latest bad event.
	LastBad int64 `json:"lastBad,omitempty"`
	// StepStart is each arm's total when the step began, canary first.
	StepStart      [2]int64      `json:"stepStart"`
	SuspendedUntil time.Duration `json:"suspendedUntil,omitempty"`
	Shared         Shared        `json:"shared,omitzero"`
}

// Advance places the stakes that have come due, and fails the gate if the baseline has settled.
func (c *Comparison) Advance(clock Clock) {
	staked := c.Terms.stake(clock.Watched)
	c.Bet.advance(clock, staked, c.Terms.pace())
	if c.Terms.Gateways > 1 {
		c.Shared.advance(clock, staked, c.Terms.sharedPace())
	}
	c.settle(clock.Settled)
}

// Count adds a sample to the raw figures without weighing it. A failed gate keeps those that it fired on.
func (c *Comparison) Count(s Sample) {
	if !c.Failed {
		c.Canary, c.Baseline = c.Canary.Add(s.Canary), c.Baseline.Add(s.Baseline)
	}
}

// Observe counts a sample and weighs it.
func (c *Comparison) Observe(now time.Duration, s Sample) {
	if !Comparable(s.Share) || s.Canary == (Counts{}) && s.Baseline == (Counts{}) {
		return
	}
	before := c.Canary.Add(c.Baseline)
	c.Count(s)
	if c.decided() {
		return
	}
	c.Bet.serve(s.Canary.Total)
	c.Shared.Bet.serve(s.Canary.Total)
	var gains Wealth
	if c.Terms.Every {
		gains = gainsOnEvery(s, (float64(before.Bad)+s.Share)/float64(before.Total+1))
	} else {
		allowance := float64(s.Baseline.Total) * toleratedRate / toleratedRatio
		gains = c.Bet.gains(s.Share, float64(s.Canary.Bad), float64(s.Baseline.Bad)+allowance)
	}
	if c.Terms.Gateways > 1 && !s.Sticky {
		c.Shared.Bet.score(now, gains, c.Terms.sharedPace())
	}
	held := c.Bet.score(now, gains, c.Terms.pace())
	if s.Canary.Bad > 0 {
		// On thin traffic a stall hits too few requests to look dense, but it hits them in a row.
		if held > 0 && !c.Terms.Freezes && c.Canary.Total-c.LastBad <= inARow {
			c.noteBurst()
		}
		c.LastBad = c.Canary.Total
	}
	c.react(now, held)
}

func (c *Comparison) noteBurst() {
	c.Bet.noteBurst()
	if c.Terms.Gateways > 1 {
		c.Shared.Bet.noteBurst()
	}
}

// Repeat weighs a client that is already counted and has failed again, a Window or more later. That
// is no new evidence, but it shows that the first was no stall, so it frees what the cap held back.
func (c *Comparison) Repeat(now time.Duration, share float64) {
	if !Comparable(share) || c.decided() {
		return
	}
	earned := c.Bet.Uncapped
	held := c.Bet.score(now, c.Bet.gains(share, 1, 0), c.Terms.pace())
	c.Bet.Uncapped = earned
	for i := range earned {
		c.Bet.Wealth[i] = min(c.Bet.Wealth[i], earned[i])
	}
	c.react(now, held)
}

func (c *Comparison) react(now time.Duration, held float64) {
	threshold := c.Terms.threshold()
	alarming := held > 0 && c.Bet.Uncapped.sum() >= threshold*suspicion
	if c.Terms.Freezes {
		alarming = held >= severeRatio && c.Bet.Uncapped[slices.Index(alternatives[:], severeRatio)] >= threshold
	}
	if alarming && now >= c.SuspendedUntil {
		c.SuspendedUntil = now + Window
		c.noteBurst()
		c.Bet.read(now)
	}
	c.notice(now, c.Bet.Wealth.sum() >= threshold)
}

// Doubts reports whether the canary is suspected, or has yet to live down a burst.
func (c *Comparison) Doubts(now time.Duration) bool { return c.Suspects(now) || c.Bet.Burst.Open }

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

// OnRoute reads like "POST /checkout: 6 of 6 failed on the canary, 0 of 58 on the baseline".
func OnRoute(route, what string, canary, baseline Counts) string {
	return fmt.Sprintf("%s: %d of %d %s on the canary, %d of %d on the baseline", route, canary.Bad, canary.Total, what, baseline.Bad, baseline.Total)
}
