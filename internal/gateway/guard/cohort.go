package guard

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"sluice/internal/gate"
)

const (
	// patience is how long a verdict waits for a baseline request to be answered.
	patience = time.Minute
	// streamPatience is how long it waits for an answered one to end, which a WebSocket may never do.
	streamPatience = 5 * time.Second

	// Up to idleShares keep a cohort while unused. Past manyShares, new ones are rounded.
	idleShares = 8
	manyShares = 32
)

// A cohort counts the requests that began in one tick at one share. Whatever it has not heard back
// from by a deadline is slow, so a request needs no timer, and one that hangs is still judged.
type cohort struct {
	share   float64
	limits  limits
	budgets deadlines
	arms    [2]tally

	// The guard's lock covers the rest.
	opened, closed time.Duration
	charged        [2]int64
	writtenOff     bool
	// due is each gate's wait until it can score the cohort, or 0 once it has.
	gatesDue, budgetsDue deadlines
}

// deadlines holds a latency for each quantile. Zero means that none applies.
type deadlines [quantiles]time.Duration

// limits holds the latency gates' deadlines for each arm.
type limits [2]deadlines

type tally struct {
	// probes are the requests that the latency gates judge: with affinity, one for each client and period.
	all, probes timing
	// returning counts the requests of clients already seen in the period.
	returning, ended atomic.Int64
}

type timing struct {
	begun, answered atomic.Int64
	late            [quantiles]atomic.Int64
}

func (t *tally) begin(fresh, probe bool) {
	if !fresh {
		t.returning.Add(1)
	}
	t.all.begun.Add(1)
	if probe {
		t.probes.begun.Add(1)
	}
}

func (t *timing) answer(latency time.Duration, by *deadlines) {
	t.answered.Add(1)
	for i, deadline := range by {
		if deadline > 0 && latency > deadline {
			t.late[i].Add(1)
		}
	}
}

// slow is final once the quantile's deadline has passed for the whole cohort.
func (t *timing) slow(quantile int) gate.Counts {
	late, answered := t.late[quantile].Load(), t.answered.Load()
	begun := t.begun.Load()
	return gate.Counts{Bad: late + begun - answered, Total: begun}
}

func find(cohorts []*cohort, share float64) *cohort {
	for _, c := range cohorts {
		if c.share == share {
			return c
		}
	}
	return nil
}

func (g *Guard) cohortFor(share float64) *cohort {
	open := *g.open.Load()
	if c := find(open, share); c != nil {
		return c
	}
	if len(open) >= manyShares {
		// Overstating the canary's share can only favour it.
		share = math.Ceil(share*manyShares) / manyShares
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	open = *g.open.Load()
	c := find(open, share)
	if c == nil {
		c = g.newCohort(share)
		g.open.Store(new(append(slices.Clone(open), c)))
	}
	return c
}

func (g *Guard) newCohort(share float64) *cohort {
	c := &cohort{share: share, opened: g.life.Now}
	if g.warmupLeft() <= 0 {
		c.budgets = g.life.Spec.Gates.Budgets.Latency()
		if gate.Comparable(share) {
			c.limits = g.limits
		}
	}
	c.gatesDue, c.budgetsDue = c.limits[Canary], c.budgets
	return c
}

// rotate closes the open cohorts and opens their successors, so that requests need not allocate them.
func (g *Guard) rotate() {
	old := *g.open.Load()
	next := make([]*cohort, 0, len(old))
	for _, c := range old {
		c.closed = g.life.Now
		if len(old) <= idleShares || c.arms[Baseline].all.begun.Load()+c.arms[Canary].all.begun.Load() > 0 {
			next = append(next, g.newCohort(c.share))
		}
	}
	g.open.Store(&next)
	g.pending = append(g.pending, old...)
}

// charge tells the error comparisons of the cohort's requests since the last call.
func (g *Guard) charge(c *cohort) {
	var counts [2]gate.Counts
	for arm := range c.arms {
		units := c.arms[arm].all.begun.Load() - c.arms[arm].returning.Load()
		counts[arm].Total = max(0, units-c.charged[arm])
		c.charged[arm] += counts[arm].Total
	}
	g.panel.errors.Observe(g.life.Now, sample(c.share, counts))
	g.panel.clientErrors.Observe(g.life.Now, sample(c.share, counts))
}

// collect scores the cohorts that are due, and returns the moment up to which the baseline has settled.
func (g *Guard) collect() (settled time.Duration) {
	now := g.life.Now
	settled = now
	g.pending = slices.DeleteFunc(g.pending, func(c *cohort) bool {
		g.charge(c)
		g.scoreLatency(c)
		waiting := g.awaitsBaseline(c)
		if waiting {
			settled = min(settled, c.opened-1)
		}
		// A request may still be joining a cohort that has only just closed.
		return !waiting && now > c.closed && c.gatesDue == deadlines{} && c.budgetsDue == deadlines{}
	})
	var spent [2]gate.Counts
	for arm := range spent {
		bad := g.traffic[arm].failed.Load()
		total := gate.Counts{Bad: bad, Total: g.traffic[arm].judged.Load()}
		spent[arm], g.budgeted[arm] = total.Sub(g.budgeted[arm]), total
	}
	if budget := g.panel.errorBudget; budget != nil {
		budget.Observe(now, spent[Canary], spent[Baseline])
	}
	return settled
}

func (g *Guard) scoreLatency(c *cohort) {
	now := g.life.Now
	canary, baseline := &c.arms[Canary], &c.arms[Baseline]
	for i := range quantiles {
		if due := c.gatesDue[i]; due > 0 && now-c.closed > due {
			c.gatesDue[i] = 0
			s := gate.Sample{Share: c.share, Canary: canary.probes.slow(i), Baseline: baseline.probes.slow(i)}
			if s.Swamped(1 - gate.Quantiles[i].Level) {
				g.panel.latency[i].Count(s)
			} else {
				g.panel.latency[i].Observe(now, s)
			}
		}
		if due := c.budgetsDue[i]; due > 0 && now-c.closed > due {
			c.budgetsDue[i] = 0
			if budget := g.panel.latencyBudgets[i]; budget != nil {
				budget.Observe(now, canary.all.slow(i), baseline.all.slow(i))
			}
		}
	}
}

func (g *Guard) awaitsBaseline(c *cohort) bool {
	if !gate.Comparable(c.share) || c.writtenOff {
		return false
	}
	baseline, age := &c.arms[Baseline], g.life.Now-c.closed
	begun := baseline.all.begun.Load()
	unanswered := begun - baseline.all.answered.Load()
	if unanswered <= 0 {
		return age < streamPatience && baseline.ended.Load() < begun
	}
	if age < patience {
		return true
	}
	c.writtenOff = true
	if errors := g.panel.errors; errors.Doubts(g.life.Now) {
		errors.Observe(g.life.Now, gate.Sample{Share: c.share, Baseline: gate.Counts{Bad: unanswered}})
	}
	if budget := g.panel.errorBudget; budget != nil && budget.Waiting {
		budget.Observe(g.life.Now, gate.Counts{}, gate.Counts{Bad: unanswered, Total: unanswered})
	}
	return false
}
