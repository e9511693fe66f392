package guard

import (
	"fmt"
	"slices"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/timespan"
)

// enoughAlone is how many good responses in a step end a comparison's wait for baseline traffic.
const enoughAlone = 300

// headline is what a long poll wakes for.
type headline struct {
	state                          api.GuardState
	sequence                       int64
	failed                         int
	masked, fellBack, baselineDown bool
}

func (g *Guard) state() api.GuardState {
	life := &g.life
	confirm := life.Spec.Confirm.Std()
	switch {
	case life.Trip != nil:
		return api.Tripped
	case life.Committed:
		return api.Committed
	case life.Lapsed:
		return api.Lapsed
	case confirm > 0 && (life.restarted || life.Now-life.RenewedAt >= confirm), g.suspected():
		return api.Suspended
	}
	return api.Watching
}

func (g *Guard) publish() {
	h := headline{state: g.state(), sequence: g.life.Spec.Sequence, fellBack: g.life.FellBack, baselineDown: !g.conditions.BaselineCanServe}
	h.masked = h.state == api.Tripped || (h.state == api.Suspended || h.state == api.Lapsed) && !h.baselineDown
	for _, m := range g.panel.members {
		if m.latch.Failed {
			h.failed++
		}
	}
	if h == g.published {
		return
	}
	g.published = h
	g.masked.Store(h.masked)
	g.closed.Store(g.final())
	g.life.Revision++
	close(g.changed)
	g.changed = make(chan struct{})
}

// Status reports the guard's state and each gate's verdict.
func (g *Guard) Status(now time.Time) api.GuardStatus {
	status, _ := g.do(now, func() error { return nil })
	return status
}

func (g *Guard) status() api.GuardStatus {
	life := &g.life
	s := api.GuardStatus{
		Release: life.Spec.Release, Epoch: life.Spec.Epoch, Sequence: life.Spec.Sequence,
		Baseline: life.Spec.Baseline, Canary: life.Spec.Canary,
		State: g.published.state, Revision: life.Revision,
		Watched: timespan.Duration(life.StepWatched), Served: g.served.Load(),
		BaselineTraffic: g.traffic[Baseline].summary(), CanaryTraffic: g.traffic[Canary].summary(),
		FellBack: life.FellBack, BaselineDown: g.published.baselineDown, CanaryDown: !g.conditions.CanaryCanServe,
		Gates: make([]gate.Report, 0, len(g.panel.members)+1),
	}
	if life.Trip != nil {
		s.Trip = new(*life.Trip)
	}
	for _, m := range g.panel.members {
		s.Gates = append(s.Gates, g.report(m))
	}
	if p := g.period.Load(); p != nil {
		// One client may be counted by several gateways, so their evidence cannot be pooled.
		s.Gates = append(s.Gates, p.report(life.Spec.Gates.RequiredClients()))
	} else if life.Spec.Gateways > 1 {
		s.Pool = g.contributions()
	}
	return s
}

func (g *Guard) contributions() map[string]gate.Contribution {
	pool := map[string]gate.Contribution{}
	for _, m := range g.panel.members {
		if c, ok := m.judge.(*gate.Comparison); ok {
			if part, ok := c.Contribution(); ok {
				pool[m.name] = part
			}
		}
	}
	return pool
}

func (g *Guard) report(m member) gate.Report {
	r := m.Report(g.life.Now)
	r.Name, r.Action = m.name, g.action(m)
	switch j := m.judge.(type) {
	case *gate.Tripwire:
		r.Canary.Total, r.Baseline.Total = g.traffic[Canary].judged.Load(), g.traffic[Baseline].judged.Load()
		if j == g.panel.mostFail && g.life.FellBack {
			r.Detail += "; back at " + gate.Percent(g.life.LastSplit) + " for the comparison to decide"
		}
	case *gate.Budget:
		if i := slices.Index(g.panel.latencyBudgets[:], j); i >= 0 {
			r.Detail = fmt.Sprintf("slower than %s: %s", g.life.Spec.Gates.Budgets.Latency()[i], r.Detail)
			g.explainWarmup(&r)
		}
	case *gate.Comparison:
		g.explain(&r, j)
	}
	return r
}

func (g *Guard) explain(r *gate.Report, c *gate.Comparison) {
	quantile := slices.Index(g.panel.latency[:], c)
	switch {
	case r.Idle && g.conditions.Share >= 1 && r.Canary.Total > 0 && r.Baseline.Total > 0:
		r.Verdict, r.Idle, r.Detail = gate.Pass, false, gate.RulesOut(r.Canary, r.Baseline)
	case r.Idle && g.conditions.Share >= 1:
		r.Verdict, r.Idle, r.Detail = gate.Pass, false, "not compared: the baseline has no traffic at 100%"
	case quantile >= 0 && g.explainWarmup(r):
	case r.Idle && g.servedAlone(quantile):
		r.Verdict, r.Idle, r.Detail = gate.Pass, false, "not compared: the baseline has had too little traffic"
	case quantile >= 0 && !r.Idle && g.limits != limits{}:
		r.Detail = fmt.Sprintf("slower than %s (baseline %s): %s",
			rounded(g.limits[Canary][quantile]), rounded(g.limits[Baseline][quantile]), r.Detail)
	}
}

// servedAlone reports whether an idle comparison has waited long enough. The quantile is -1 for errors.
func (g *Guard) servedAlone(quantile int) bool {
	if quantile < 0 {
		return g.served.Load() >= enoughAlone
	}
	return g.served.Load()-g.servedCold >= enoughAlone && !slices.ContainsFunc(g.pending, func(c *cohort) bool {
		return c.gatesDue[quantile] > 0 && c.arms[Baseline].probes.begun.Load() > 0
	})
}

func (g *Guard) explainWarmup(r *gate.Report) bool {
	left := g.warmupLeft()
	if left <= 0 || !r.Idle {
		return false
	}
	r.Detail = fmt.Sprintf("needs %s more of warm-up", (left + time.Second - 1).Truncate(time.Second))
	return true
}

func (g *Guard) warmupLeft() time.Duration {
	return g.life.ColdAt + g.life.Spec.Gates.WarmupTime() - g.life.Watched
}

func rounded(d time.Duration) time.Duration {
	if d < 10*time.Millisecond {
		return d.Round(10 * time.Microsecond)
	}
	return d.Round(time.Millisecond)
}
