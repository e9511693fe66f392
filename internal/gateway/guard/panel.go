package guard

import (
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
)

const quantiles = len(gate.Quantiles)

// judge is what comparisons, budgets and rules have in common.
type judge interface {
	Advance(gate.Clock)
	Suspects(now time.Duration) bool
	Accept()
	NextStep()
	Report(now time.Duration) gate.Report
}

type member struct {
	judge
	name   string
	action gate.Action
	latch  *gate.Latch
}

// panel is a release's gates, in the order that they are reported. Budgets that are not set are nil.
type panel struct {
	members        []member
	errors         *gate.Comparison
	clientErrors   *gate.Comparison
	latency        [quantiles]*gate.Comparison
	errorBudget    *gate.Budget
	latencyBudgets [quantiles]*gate.Budget
	rules          map[string]*gate.Tripwire
	mostFail       *gate.Tripwire
}

// evidence is a panel's stored form, by gate name.
type evidence struct {
	Comparisons map[string]gate.Comparison `json:"comparisons"`
	Budgets     map[string]gate.Budget     `json:"budgets,omitempty"`
	Rules       map[string]gate.Tripwire   `json:"rules"`
}

func newPanel(spec api.Guard, saved evidence) panel {
	p := panel{rules: map[string]*gate.Tripwire{}}
	join := func(name string, j judge, latch *gate.Latch) {
		p.members = append(p.members, member{j, name, spec.Gates.Action(name), latch})
	}
	terms := func(alpha float64) gate.Terms {
		return gate.Terms{Alpha: alpha, PlannedBake: spec.PlannedBake.Std(), Gateways: spec.Gateways}
	}
	comparison := func(name string, alpha float64) *gate.Comparison {
		c := saved.Comparisons[name].Clone()
		c.Terms = terms(alpha)
		join(name, &c, &c.Latch)
		return &c
	}
	budget := func(name string, limit float64) *gate.Budget {
		b := saved.Budgets[name].Clone()
		b.Terms, b.Limit = terms(gate.OtherAlpha), limit
		join(name, &b, &b.Latch)
		return &b
	}
	tripwire := func(rule gate.Rule) *gate.Tripwire {
		t := saved.Rules[rule.Outcome].Clone()
		t.Rule = rule
		join(rule.Outcome, &t, &t.Latch)
		return &t
	}

	p.errors = comparison(gate.Errors, gate.ErrorsAlpha)
	for i, q := range gate.Quantiles {
		p.latency[i] = comparison(q.Gate, gate.OtherAlpha)
		p.latency[i].Terms.Freezes = true
	}
	p.clientErrors = comparison(gate.ClientErrors, gate.OtherAlpha)
	if rate := spec.Gates.Budgets.ErrorRate; rate > 0 {
		p.errorBudget = budget(gate.ErrorBudget, rate)
	}
	for i, limit := range spec.Gates.Budgets.Latency() {
		if q := gate.Quantiles[i]; limit > 0 {
			p.latencyBudgets[i] = budget(q.Budget, 1-q.Level)
		}
	}
	for _, rule := range spec.Gates.Rules() {
		p.rules[rule.Outcome] = tripwire(rule)
	}
	p.mostFail = tripwire(gate.Rule{Outcome: gate.MostRequestsFail, Count: 10, OfLast: 20})
	return p
}

func (p *panel) save() evidence {
	e := evidence{map[string]gate.Comparison{}, map[string]gate.Budget{}, map[string]gate.Tripwire{}}
	for _, m := range p.members {
		switch j := m.judge.(type) {
		case *gate.Comparison:
			e.Comparisons[m.name] = j.Clone()
		case *gate.Budget:
			e.Budgets[m.name] = j.Clone()
		case *gate.Tripwire:
			e.Rules[m.name] = j.Clone()
		}
	}
	return e
}

func (g *Guard) configure(saved evidence) {
	g.panel = newPanel(g.life.Spec, saved)
	g.config.Store(new(g.life.Spec.Gates))
	g.advance(-1)
}

func (g *Guard) advance(settled time.Duration) {
	// With affinity, a period's stake is placed as it begins.
	clock := gate.Clock{Now: g.life.Now, Watched: max(g.life.Watched, g.life.PeriodEnd), Settled: settled}
	for _, m := range g.panel.members {
		m.Advance(clock)
	}
}

func blameless(m member) bool {
	budget, ok := m.judge.(*gate.Budget)
	return ok && budget.Blameless
}

// action is what a member's failure calls for as things stand.
func (g *Guard) action(m member) gate.Action {
	switch {
	case m.action != gate.Rollback:
		return m.action
	case blameless(m):
		return gate.Pause
	case m.name == gate.MostRequestsFail && g.life.FellBack:
		return gate.Notify
	}
	return gate.Rollback
}

// suspected reports whether the evidence calls for keeping traffic from the canary.
func (g *Guard) suspected() bool {
	for _, m := range g.panel.members {
		if (m.latch.Failed && !blameless(m) || m.Suspects(g.life.Now)) && g.action(m) != gate.Notify {
			return true
		}
	}
	return false
}

// enforce acts on a failed gate, as soon as there is a baseline to go back to.
func (g *Guard) enforce() {
	life := &g.life
	for _, m := range g.panel.members {
		if g.final() || !m.latch.Failed || g.action(m) != gate.Rollback {
			continue
		}
		// With no baseline beside it, a failing canary may be the victim of an outage.
		alone := m.name == gate.MostRequestsFail
		switch {
		case alone && life.LastSplit > 0:
			life.FellBack = true
		case g.conditions.BaselineCanServe:
			life.Trip = &api.Trip{Epoch: life.Spec.Epoch, Gate: m.name, Reason: g.report(m).Detail, Actor: "guard", Automatic: true, NoBlock: alone}
		}
	}
}
