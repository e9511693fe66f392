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

// enoughToPass is the fewest canary requests on which a comparison reads as a pass.
const enoughToPass = 30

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
		if m.Fired() {
			h.failed++
		}
	}
	if h == g.published {
		return
	}
	g.published = h
	g.masked.Store(h.masked)
	g.closed.Store(g.final())
	if g.final() {
		g.clients.drop()
	}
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
		ControlTraffic: g.traffic[Control].summary(), FellBackFor: life.FellBackFor,
		FellBack: life.FellBack, BaselineDown: g.published.baselineDown, CanaryDown: !g.conditions.CanaryCanServe,
		Gates: make([]gate.Report, 0, len(g.panel.members)),
	}
	if life.Trip != nil {
		s.Trip = new(*life.Trip)
	}
	s.Replays = g.panel.replay.clone().Replays
	for _, m := range g.panel.members {
		if _, replays := m.judge.(replayGate); replays && s.Replays == nil {
			continue
		}
		if m.name != gate.Clients || life.PeriodEnd > 0 {
			s.Gates = append(s.Gates, g.report(m))
		}
	}
	if g.coverage.table != nil {
		s.Gates = append(s.Gates, g.reportCoverage())
	}
	if life.Spec.Gateways > 1 {
		s.Pool, s.RoutePool = g.contributions()
	}
	return s
}

// maxPooledRoutes bounds the routes of one gate whose evidence is offered to be pooled.
const maxPooledRoutes = 64

func (g *Guard) contributions() (overall map[string]gate.Contribution, routes []api.RouteEvidence) {
	overall = map[string]gate.Contribution{}
	for _, m := range g.panel.members {
		in, ok := m.judge.(*inquiry)
		if !ok {
			continue
		}
		if in.overall != nil {
			if part, ok := in.overall.Deciding().Contribution(); ok {
				overall[m.name] = part
			}
		}
		// Every gateway's losses must be pooled with its gains, so these are the first routes tried and not the most promising.
		for _, q := range in.tried[:min(len(in.tried), maxPooledRoutes)] {
			q.trial.Advance(g.clock(g.settled))
			if part, ok := q.trial.Deciding().Contribution(); ok && q.asked.Load() {
				e := api.RouteEvidence{Gate: m.name, Route: q.route.name, What: q.what(), Contribution: part}
				e.Canary, e.Baseline, _ = q.counts()
				routes = append(routes, e)
			}
		}
	}
	return overall, routes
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
		if j != g.panel.mostFail && j.Baseline == 0 && !g.traffic[Canary].reports.Load() {
			r.Verdict, r.Thin, r.Detail = gate.NoEvidence, true, "not checked: the app sends no X-Sluice-Outcome"
		}
	case *gate.Budget:
		if i := slices.Index(g.panel.latencyBudgets[:], j); i >= 0 {
			r.Detail = fmt.Sprintf("slower than %s: %s", g.life.Spec.Gates.Budgets.Latency()[i], r.Detail)
			g.explainWarmup(&r)
		}
	case *inquiry:
		g.explain(&r, j)
		if r.Verdict == gate.Pass && !j.accepted && r.Canary.Total < enoughToPass {
			r.Verdict, r.Thin = gate.NoEvidence, true
			if r.Canary.Total > 0 {
				r.Detail = fmt.Sprintf("only %d canary requests: %s", r.Canary.Total, r.Detail)
			}
		}
	}
	return r
}

func (g *Guard) explain(r *gate.Report, in *inquiry) {
	quantile := slices.Index(g.panel.latency[:], in)
	switch {
	case in.overall == nil:
		g.sumRoutes(r, in)
	case r.Idle && g.conditions.Share >= 1 && r.Canary.Total > 0 && r.Baseline.Total > 0:
		r.Verdict, r.Idle, r.Detail = gate.Pass, false, gate.RulesOut(r.Canary, r.Baseline)
	case r.Idle && g.conditions.Share >= 1:
		r.Verdict, r.Idle, r.Detail = gate.Pass, false, "not compared: the baseline has no traffic at 100%"
	case quantile >= 0 && g.explainWarmup(r):
	case r.Idle && !in.overall.WorseThanOld() && g.servedAlone(quantile):
		r.Verdict, r.Idle, r.Detail = gate.Pass, false, "not compared: the baseline has had too little traffic"
	case quantile >= 0 && !r.Idle && g.limits != limits{}:
		r.Detail = fmt.Sprintf("slower than %s (baseline %s): %s",
			rounded(g.limits[Canary][quantile]), rounded(g.limits[Baseline][quantile]), r.Detail)
		if r.Verdict == gate.Fail {
			g.nameSlowRoute(r)
		}
	}
}

// nameSlowRoute adds the route on which most of the canary's slow responses were, if there is one.
func (g *Guard) nameSlowRoute(r *gate.Report) {
	var all gate.Report
	g.sumRoutes(&all, g.panel.routeLatency)
	q := g.panel.routeLatency.culprit(all)
	if q == nil {
		return
	}
	// A few outliers do not explain a canary that is a little slower everywhere.
	if slow, _, _ := q.counts(); slow.Bad >= minSamples && slow.Rate() >= 0.25 {
		r.Route, r.Detail = q.route.name, q.describe()+"; in all, "+r.Detail
	}
}

// sumRoutes gives a gate that judges only routes the counts of them all, unless it is about one.
func (g *Guard) sumRoutes(r *gate.Report, in *inquiry) {
	if r.Verdict == gate.Fail {
		return
	}
	compared := 0
	g.routes.each(func(state *routeState) {
		canary, old, _ := state.slowness.counts()
		if in == g.panel.responses {
			canary, old = gate.Counts{Total: state.answers.all.side(Canary)}, gate.Counts{Total: state.answers.all.side(Baseline)}
		}
		if state != g.routes.all && canary.Total > 0 && old.Total > 0 {
			r.Canary, r.Baseline = r.Canary.Add(canary), r.Baseline.Add(old)
			compared++
		}
	})
	if r.Detail == "" {
		r.Detail = fmt.Sprintf("nothing stands out on the routes that both versions served (%d)", compared)
	}
}

// Routes returns each route's requests and failures in this release, by name.
func (g *Guard) Routes() map[string]api.RouteTraffic {
	all := map[string]api.RouteTraffic{}
	g.routes.each(func(r *routeState) {
		side := func(side Arm) gate.Counts {
			return gate.Counts{Bad: r.failed[side].Load(), Total: r.served[side].Load()}
		}
		t := api.RouteTraffic{Canary: side(Canary), Baseline: side(Baseline), Declared: r.declared.Load()}
		t.CanarySlow, t.BaselineSlow, _ = r.slowness.counts()
		all[r.name] = t
	})
	return all
}

// servedAlone reports whether an idle comparison has waited long enough. The quantile is -1 for errors.
func (g *Guard) servedAlone(quantile int) bool {
	if quantile < 0 {
		return g.served.Load() >= enoughAlone
	}
	return g.served.Load()-g.servedCold >= enoughAlone && !slices.ContainsFunc(g.pending, func(c *cohort) bool {
		return c.oldDue[quantile] > 0 && c.sides(begun)[Baseline].Total > 0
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
