package replay

import (
	"fmt"
	"math"
	"slices"
	"time"

	"sluice/internal/gate"
)

// A failure scores 1 when only the canary has it and -3 when only the old version does. Between equal versions a
// score of 27 is then reached in under one trial in ten million. Any other symptom is dropped the first time that it goes
// the other way, and 18 in a row come by chance once in 260,000.
const (
	failureProof    = 27
	differenceProof = 18
	reversal        = 3
	// A symptom is dropped once it has been absent fluke times in a row, and for longer than its rate so far makes likely.
	fluke, unlikely = 3, 0.02
	// betweenBouts paces the requests that cannot add to a proof, but can show that a stall is over.
	betweenBouts = 250 * time.Millisecond
)

// bouts holds how long a trial must have run before each third of a proof may be collected. A stall is over by then.
var bouts = [...]time.Duration{0, 3 * time.Second, 10 * time.Second}

// trial asks one request again and again, until each of its symptoms is proved or dropped.
type trial struct {
	request      *Request
	began, asked time.Time
	charges      []*charge
}

// charge is one symptom on trial.
type charge struct {
	symptom
	score, absent int
	// canary and old count the answers that showed it on that side alone.
	canary, old gate.Counts
	// last is the latest pair that showed it.
	last Pair
}

func (c *charge) proof() int {
	if c.symptom == failure {
		return failureProof
	}
	return differenceProof
}

// most is the highest score that a charge may have at a trial's age.
func (c *charge) most(age time.Duration) int {
	begun := 0
	for _, start := range bouts {
		if age >= start {
			begun++
		}
	}
	return c.proof() * begun / len(bouts)
}

// over reports whether the symptom has stopped, or never came again.
func (c *charge) over() bool {
	rate := float64(c.canary.Bad) / float64(c.canary.Total-int64(c.absent)+1)
	return c.absent >= fluke && (c.canary.Bad == 0 || math.Pow(1-rate, float64(c.absent)) < unlikely)
}

// ready reports whether the request is to be asked again now.
func (t *trial) ready(now time.Time) bool {
	canRise := func(c *charge) bool { return c.score < c.most(now.Sub(t.began)) }
	return now.Sub(t.asked) >= betweenBouts || slices.ContainsFunc(t.charges, canRise)
}

// grave reports whether a failure has lasted through the first bout.
func (t *trial) grave() bool {
	return slices.ContainsFunc(t.charges, func(c *charge) bool { return c.symptom == failure && c.score >= c.most(0) })
}

// hear scores a pair, and takes out the charges that it proves and those that it shows to be noise.
func (t *trial) hear(now time.Time, p Pair) (proved []*charge, noise []symptom) {
	t.asked = now
	against, reversed := symptoms(t.request, p.Canary, p.Old, p.Controlled), symptoms(t.request, p.Old, p.Canary, p.Controlled)
	t.charges = slices.DeleteFunc(t.charges, func(c *charge) bool {
		c.canary.Total++
		c.old.Total++
		switch {
		case slices.Contains(against, c.symptom):
			c.canary.Bad++
			c.score, c.absent, c.last = min(c.score+1, c.most(now.Sub(t.began))), 0, p
		case slices.Contains(reversed, c.symptom) && c.symptom == failure:
			c.old.Bad++
			c.score -= reversal
		case slices.Contains(reversed, c.symptom):
			noise = append(noise, c.symptom)
			return true
		default:
			c.absent++
		}
		if c.score >= c.proof() {
			proved = append(proved, c)
			return true
		}
		return c.score < 0 || c.over()
	})
	return proved, noise
}

func (c *charge) finding(route string) gate.Finding {
	return gate.Finding{
		Gate: c.gate, Route: route, Canary: c.canary, Baseline: c.old,
		Detail: fmt.Sprintf("on %s the canary %s", route, c.describe(c.last)),
	}
}
