package guard

import (
	"slices"
	"time"

	"sluice/internal/gate"
)

// collect scores the cohorts that are due, and returns the moment up to which the baseline has settled.
func (g *Guard) collect() (settled time.Duration) {
	now := g.life.Now
	settled = now
	g.pending = slices.DeleteFunc(g.pending, func(c *cohort) bool {
		if now > c.closed && c.sides(begun) == [2]gate.Counts{} {
			return true
		}
		g.charge(c)
		unscored := g.scoreLatency(c)
		waiting := g.awaitsBaseline(c)
		if waiting {
			settled = min(settled, c.opened-1)
		}
		// A request may still be joining a cohort that has only just closed.
		return !waiting && now > c.closed && !unscored
	})
	var spent [2]gate.Counts
	for side := range spent {
		bad := g.traffic[side].failed.Load()
		total := gate.Counts{Bad: bad, Total: g.traffic[side].judged.Load()}
		spent[side], g.budgeted[side] = total.Sub(g.budgeted[side]), total
	}
	if budget := g.panel.errorBudget; budget != nil {
		budget.Observe(now, spent[Canary], spent[Baseline])
	}
	g.panel.load.observe(failing, spent)
	g.scoreRoutes()
	return settled
}

// charge tells the comparisons of errors of the cohort's requests since the last call.
func (g *Guard) charge(c *cohort) {
	var requests, clients [2]gate.Counts
	for side := range Control {
		first, second, charged := &c.arms[side], &c.arms[side+2], &c.charged[side]
		requests[side].Total = first.all.begun.Load() + second.all.begun.Load() - charged.requests
		clients[side].Total = first.clients.Load() + second.clients.Load() - charged.clients
		charged.requests += requests[side].Total
		charged.clients += clients[side].Total
	}
	g.panel.errors.overall.Old.Observe(g.life.Now, sample(c.split.Share, requests))
	g.panel.errors.overall.Recent.Observe(g.life.Now, sample(c.split.Share, clients))
}

// scoreLatency scores the deadlines that have passed, and reports whether any is left.
func (g *Guard) scoreLatency(c *cohort) (unscored bool) {
	now := g.life.Now
	passed := func(due *time.Duration) bool {
		if *due > 0 && now-c.closed > *due {
			*due = 0
			return true
		}
		unscored = unscored || *due > 0
		return false
	}
	for i := range quantiles {
		trial, usual := g.panel.latency[i].overall, 1-gate.Quantiles[i].Level
		if passed(&c.oldDue[i]) {
			weigh(now, trial.Old, usual, sample(c.split.Share, c.sides(func(t *tally) gate.Counts { return t.requests.slow(i) })))
			probes := sample(c.split.Share, c.sides(func(t *tally) gate.Counts { return t.probes.slow(i) }))
			probes.Sticky = true
			trial.Old.Count(probes)
			weigh(now, trial.Recent, usual, probes)
		}
		if passed(&c.duelDue[i]) {
			canary, control := &c.arms[Canary], &c.arms[Control]
			weigh(now, trial.Control, usual, gate.Sample{Share: c.split.Duel, Canary: canary.duel.slow(i), Baseline: control.duel.slow(i)})
			weigh(now, trial.Control, usual, gate.Sample{
				Share: c.split.Duel, Canary: canary.duelProbes[i].slow(i), Baseline: control.duelProbes[i].slow(i), Sticky: true,
			})
		}
		if budget := g.panel.latencyBudgets[i]; passed(&c.budgetsDue[i]) && budget != nil {
			slow := c.sides(func(t *tally) gate.Counts { return t.all.slow(i) })
			budget.Observe(now, slow[Canary], slow[Baseline])
		}
		if passed(&c.loadDue[i]) {
			old := c.arms[Baseline].load.slow(i).Add(c.arms[Control].load.slow(i))
			g.panel.load.observe(symptom(i), [2]gate.Counts{Baseline: old, Canary: c.arms[Canary].load.slow(i)})
		}
	}
	return unscored
}

// weigh bets on a sample of latencies, unless both arms were slow together.
func weigh(now time.Duration, c *gate.Comparison, usual float64, s gate.Sample) {
	switch {
	case s.Canary.Total+s.Baseline.Total == 0:
	case s.Swamped(usual):
		c.Count(s)
	default:
		c.Observe(now, s)
	}
}

func (g *Guard) awaitsBaseline(c *cohort) bool {
	if !gate.Comparable(c.split.Share) || c.writtenOff {
		return false
	}
	var unanswered, open int64
	for _, t := range [...]*tally{&c.arms[Baseline], &c.arms[Control]} {
		begun := t.all.begun.Load()
		unanswered += begun - t.all.answered.Load()
		open += begun - t.ended.Load()
	}
	age := g.life.Now - c.closed
	if unanswered <= 0 {
		return age < streamWait && open > 0
	}
	if age < answerWait {
		return true
	}
	c.writtenOff = true
	g.panel.errors.writeOff(g.life.Now, gate.Sample{Share: c.split.Share, Baseline: gate.Counts{Bad: unanswered}})
	if budget := g.panel.errorBudget; budget != nil && budget.Waiting {
		budget.Observe(g.life.Now, gate.Counts{}, gate.Counts{Bad: unanswered, Total: unanswered})
	}
	return false
}
