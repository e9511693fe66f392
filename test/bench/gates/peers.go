package main

import (
	"math/rand/v2"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gate/sim"
)

// scrape is how often the peers' metrics are read.
const scrape = 15 * time.Second

// A peer looks at a window of traffic on a schedule, and fires on so many breaches.
type peer struct {
	name          string
	every, window time.Duration
	breaches      int
	// consecutive restarts the count at each clean look.
	consecutive bool
	breached    func(w window, budget float64) bool
}

type window struct{ canary, baseline gate.Counts }

func twiceBaseline(w window, _ float64) bool { return w.canary.Rate() > 2*w.baseline.Rate() }

func overBudget(w window, budget float64) bool { return w.canary.Rate() > budget }

var peers = []peer{
	{name: "Naive", every: 5 * time.Minute, window: 5 * time.Minute, breaches: 1, breached: twiceBaseline},
	{
		name: "Gated", every: scrape, window: 5 * time.Minute, breaches: int(10*time.Minute/scrape) + 1, consecutive: true,
		breached: func(w window, _ float64) bool { return w.canary.Total > 300 && twiceBaseline(w, 0) },
	},
	{name: "Flagger-style", every: time.Minute, window: time.Minute, breaches: 5, breached: overBudget},
	{name: "Argo-style", every: time.Minute, window: 5 * time.Minute, breaches: 4, breached: overBudget},
}

func (p peer) bake(s sim.Scenario, rng *rand.Rand) (o sim.Outcome) {
	// The budget rules are told the true base rate, which flatters them.
	budget := max(2*s.ErrorRate, 0.01)
	totals := []window{{}}
	var sum window
	breaches := 0
	for _, span := range s.Timeline(rng) {
		for o.At < span.End {
			end := min(span.End, o.At.Truncate(scrape)+scrape)
			requests := s.Rate * (end - o.At).Seconds()
			canary := draw(rng, requests*span.Share, span.Canary)
			sum = window{sum.canary.Add(canary), sum.baseline.Add(draw(rng, requests*(1-span.Share), span.Baseline))}
			o.Harm += float64(canary.Bad) * s.Blame(o.At)
			if o.At = end; end%scrape == 0 {
				totals = append(totals, sum)
			}
			if end%p.every != 0 {
				continue
			}
			start := totals[max(0, end-p.window)/scrape]
			if p.breached(window{sum.canary.Sub(start.canary), sum.baseline.Sub(start.baseline)}, budget) {
				breaches++
			} else if p.consecutive {
				breaches = 0
			}
			if o.RolledBack = breaches >= p.breaches; o.RolledBack {
				return o
			}
		}
	}
	return o
}

func draw(rng *rand.Rand, requests, errorRate float64) gate.Counts {
	bad := sim.Poisson(rng, requests*errorRate)
	return gate.Counts{Bad: bad, Total: bad + sim.Poisson(rng, requests*(1-errorRate))}
}
