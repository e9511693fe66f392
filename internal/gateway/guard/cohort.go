package guard

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"sluice/internal/gate"
)

const (
	// answerWait is how long a verdict waits for a baseline request to be answered.
	answerWait = time.Minute
	// streamWait is how long it waits for an answered one to end, which a WebSocket may never do.
	streamWait = 5 * time.Second

	// Up to idleSplits keep a cohort while unused. Past manySplits, new ones are rounded.
	idleSplits = 8
	manySplits = 32
)

// A cohort counts the requests that began in one tick at one split. Whatever it has not heard back
// from by a deadline is slow, so a request needs no timer, and one that hangs is still judged.
type cohort struct {
	split Split
	// The deadlines of the comparisons with the old version and with the control, of the budgets, and of full-load.
	limits, duelLimits  limits
	budgets, loadLimits deadlines
	arms                [arms]tally

	// The guard's lock covers the rest.
	opened, closed time.Duration
	charged        [2]struct{ requests, clients int64 }
	writtenOff     bool
	// Each of these is the wait until a deadline can be scored, or 0 once it has been.
	oldDue, duelDue, budgetsDue, loadDue deadlines
}

// deadlines holds a latency for each quantile. Zero means that none applies.
type deadlines [quantiles]time.Duration

// limits holds the deadlines for the old version and for the new.
type limits [2]deadlines

// timings says which of a tally's figures a request goes into.
type timings uint8

const (
	// asRequest is for a request that was assigned by itself.
	asRequest timings = 1 << iota
	// asNewClient is for a sticky client's first request in the period, and asProbe for the one that is timed.
	asNewClient
	asProbe
	// asDuelProbe and the bits above it enter a probe in the comparison with the control, one for each quantile.
	asDuelProbe
)

type tally struct {
	all, requests, probes, duel, load timing
	duelProbes                        [quantiles]timing
	clients, ended                    atomic.Int64
}

type timing struct {
	begun, answered atomic.Int64
	late            [quantiles]atomic.Int64
}

// each visits the timings that a request belongs in, with their deadlines.
func (c *cohort) each(arm Arm, as timings, visit func(*timing, *deadlines)) {
	t, side := &c.arms[arm], arm.side()
	visit(&t.all, &c.budgets)
	if c.loadLimits != (deadlines{}) {
		visit(&t.load, &c.loadLimits)
	}
	if as&asRequest != 0 {
		visit(&t.requests, &c.limits[side])
	}
	if as&asProbe != 0 {
		visit(&t.probes, &c.limits[side])
	}
	if arm != Canary && arm != Control || c.duelLimits == (limits{}) {
		return
	}
	if as&asRequest != 0 {
		visit(&t.duel, &c.duelLimits[side])
	}
	for i := range quantiles {
		if as&(asDuelProbe<<i) != 0 {
			visit(&t.duelProbes[i], &c.duelLimits[side])
		}
	}
}

func (c *cohort) begin(arm Arm, as timings) {
	if as&asNewClient != 0 {
		c.arms[arm].clients.Add(1)
	}
	c.each(arm, as, func(t *timing, _ *deadlines) { t.begun.Add(1) })
}

func (c *cohort) answer(arm Arm, as timings, latency time.Duration) {
	c.each(arm, as, func(t *timing, by *deadlines) {
		t.answered.Add(1)
		for i, deadline := range by {
			if deadline > 0 && latency > deadline {
				t.late[i].Add(1)
			}
		}
	})
}

// slow is final once the quantile's deadline has passed for the whole cohort.
func (t *timing) slow(quantile int) gate.Counts {
	late, answered := t.late[quantile].Load(), t.answered.Load()
	begun := t.begun.Load()
	return gate.Counts{Bad: late + begun - answered, Total: begun}
}

// sides adds up a figure over the old version's arms and over the new one's.
func (c *cohort) sides(figure func(*tally) gate.Counts) (sums [2]gate.Counts) {
	for arm := range arms {
		sums[arm.side()] = sums[arm.side()].Add(figure(&c.arms[arm]))
	}
	return sums
}

func find(cohorts []*cohort, split Split) *cohort {
	for _, c := range cohorts {
		if c.split == split {
			return c
		}
	}
	return nil
}

// roundUp coarsens a share. Overstating the canary's can only favour it.
func roundUp(share float64) float64 { return math.Ceil(share*manySplits) / manySplits }

func (g *Guard) cohortFor(split Split) *cohort {
	open := *g.open.Load()
	if c := find(open, split); c != nil {
		return c
	}
	if len(open) >= manySplits {
		split = Split{roundUp(split.Share), roundUp(split.Duel)}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	open = *g.open.Load()
	c := find(open, split)
	if c == nil {
		c = g.newCohort(split)
		g.open.Store(new(append(slices.Clone(open), c)))
	}
	return c
}

func (g *Guard) newCohort(split Split) *cohort {
	c := &cohort{split: split, opened: g.life.Now, loadLimits: g.panel.load.limits(split.Share)}
	if g.warmupLeft() <= 0 {
		c.budgets = g.life.Spec.Gates.Budgets.Latency()
		if gate.Comparable(split.Share) {
			c.limits = g.limits
		}
		if gate.Comparable(split.Duel) {
			c.duelLimits = g.duelLimits
		}
	}
	c.oldDue, c.duelDue, c.budgetsDue, c.loadDue = c.limits[Canary], c.duelLimits[Canary], c.budgets, c.loadLimits
	return c
}

func begun(t *tally) gate.Counts { return gate.Counts{Total: t.all.begun.Load()} }

// rotate closes the open cohorts and opens their successors, so that requests need not allocate them.
func (g *Guard) rotate() {
	old := *g.open.Load()
	next := make([]*cohort, 0, len(old))
	for _, c := range old {
		c.closed = g.life.Now
		if len(old) <= idleSplits || c.sides(begun) != [2]gate.Counts{} {
			next = append(next, g.newCohort(c.split))
		}
	}
	g.open.Store(&next)
	g.pending = append(g.pending, old...)
}
