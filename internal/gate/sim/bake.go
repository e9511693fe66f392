package sim

import (
	"math"
	"math/rand/v2"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"sluice/internal/gate"
)

// Outcome is how one simulated release ended.
type Outcome struct {
	RolledBack bool
	// Paused is set if a gate held the release for an operator, and Held if one still lacked evidence at the end.
	Paused, Held bool
	At           time.Duration
	// Harm is the number of extra errors that the canary served.
	Harm float64
	// Work counts the simulation's steps, so that a caller can bound its effort without a clock.
	Work int
}

// A gateway is one copy of the gate and its share of the traffic.
type gateway struct {
	gate    gate.Comparison
	watched time.Duration
	// canary and baseline are the requests that each arm can be expected to have had.
	canary, baseline float64
}

type bake struct {
	Scenario
	Outcome
	rng      *rand.Rand
	gateways []gateway
	now      time.Duration
}

// Bake simulates one release, canary error by canary error.
func (s Scenario) Bake(rng *rand.Rand) Outcome { return s.bake(rng, math.MaxInt) }

// bake takes errors one at a time for exact steps, and after that in batches that keep growing.
func (s Scenario) bake(rng *rand.Rand, exact int) Outcome {
	b := bake{Scenario: s, rng: rng, gateways: make([]gateway, max(s.Gateways, 1))}
	for i := range b.gateways {
		b.gateways[i].gate.Terms = gate.Terms{Alpha: gate.ErrorsAlpha, PlannedBake: s.Planned(), Gateways: s.Gateways}
	}
	b.advance()
	for _, span := range s.Timeline(rng) {
		for b.now < span.End && !b.RolledBack {
			b.Work++
			if b.Work > exact {
				b.batch(span)
			} else {
				b.step(span)
			}
			b.advance()
		}
	}
	b.At = b.now
	return b.Outcome
}

// step runs to the next canary error, the next second, or the next change.
func (b *bake) step(span Span) {
	end := b.horizon(span.End)
	end = min(end, b.now.Truncate(time.Second)+time.Second)
	struck := -1
	for i := range b.gateways {
		if b.gateways[i].gate.Suspects(b.now) {
			continue
		}
		if next := b.now + Wait(b.rng, b.Rate/float64(len(b.gateways))*span.Share*span.Canary); next < end {
			end, struck = next, i
		}
	}
	b.serve(span, end, func(i int) int64 {
		if i == struck {
			return 1
		}
		return 0
	})
}

// batch runs a thousandth of the time so far, or a second if that is more.
func (b *bake) batch(span Span) {
	end := b.horizon(min(span.End, b.now+max(time.Second, b.now/1000)))
	mean := b.Rate / float64(len(b.gateways)) * (end - b.now).Seconds() * span.Share * span.Canary
	b.serve(span, end, func(int) int64 { return Poisson(b.rng, mean) })
}

// horizon brings an end forward to that of a suspension.
func (b *bake) horizon(end time.Duration) time.Duration {
	for i := range b.gateways {
		if until := b.gateways[i].gate.SuspendedUntil; until > b.now {
			end = min(end, until)
		}
	}
	return end
}

// serve reports the baseline's traffic up to end, and then the canary's errors.
func (b *bake) serve(span Span, end time.Duration, canaryErrors func(gateway int) int64) {
	requests := b.Rate / float64(len(b.gateways)) * (end - b.now).Seconds()
	canary, baseline := requests*span.Share, requests*(1-span.Share)
	for i := range b.gateways {
		g := &b.gateways[i]
		if g.gate.Suspects(b.now) {
			continue
		}
		g.watched, g.canary, g.baseline = g.watched+end-b.now, g.canary+canary, g.baseline+baseline
		errors := canaryErrors(i)
		g.gate.Advance(gate.Clock{Now: end, Watched: g.watched, Settled: end})
		g.gate.Observe(end, gate.Sample{
			Share:    span.Share,
			Canary:   gate.Counts{Bad: errors, Total: int64(g.canary) - g.gate.Canary.Total},
			Baseline: gate.Counts{Bad: Poisson(b.rng, baseline*span.Baseline), Total: int64(g.baseline) - g.gate.Baseline.Total},
		})
		b.Harm += float64(errors) * b.Blame(end)
	}
	b.now = end
}

func (b *bake) advance() {
	var parts []gate.Contribution
	for i := range b.gateways {
		g := &b.gateways[i]
		g.gate.Advance(gate.Clock{Now: b.now, Watched: g.watched, Settled: b.now})
		b.RolledBack = b.RolledBack || g.gate.Failed
		if len(b.gateways) > 1 {
			part, _ := g.gate.Contribution()
			parts = append(parts, part)
		}
	}
	b.RolledBack = b.RolledBack || parts != nil && gate.Pool(parts) >= parts[0].Threshold
}

// Poisson draws a count with the given mean.
func Poisson(rng *rand.Rand, mean float64) int64 {
	if mean <= 0 {
		return 0
	}
	return int64(distuv.Poisson{Lambda: mean, Src: rng}.Rand())
}
