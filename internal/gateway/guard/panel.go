package guard

import (
	"slices"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
)

const quantiles = len(gate.Quantiles)

// judge is what every gate has in common.
type judge interface {
	Advance(gate.Clock)
	Fired() bool
	Suspects(now time.Duration) bool
	Accept()
	NextStep()
	Report(now time.Duration) gate.Report
}

type member struct {
	judge
	name   string
	action gate.Action
}

// panel is a release's gates, in the order that they are reported. Budgets that are not set are nil.
type panel struct {
	members                                       []member
	errors, routeLatency, clientErrors, responses *inquiry
	latency                                       [quantiles]*inquiry
	errorBudget                                   *gate.Budget
	latencyBudgets                                [quantiles]*gate.Budget
	rules                                         map[string]*gate.Tripwire
	mostFail                                      *gate.Tripwire
	clients                                       clientsGate
	load                                          *loadGate
	replay                                        *replayCase
}

// gateAbout names the gate that a change in a kind of response belongs to.
func gateAbout(kind gate.Kind) string {
	if kind.Refusal() {
		return gate.ClientErrors
	}
	return gate.Responses
}

func (p *panel) about(kind gate.Kind) *inquiry {
	if kind.Refusal() {
		return p.clientErrors
	}
	return p.responses
}

// configure makes the gates that the guard's settings call for, and gives them the evidence so far.
func (g *Guard) configure(saved evidence) {
	spec := g.life.Spec
	g.panel = panel{rules: map[string]*gate.Tripwire{}}
	p := &g.panel
	join := func(name string, j judge) { p.members = append(p.members, member{j, name, spec.Gates.Action(name)}) }
	base := gate.Terms{PlannedBake: spec.PlannedBake.Std(), Gateways: spec.Gateways}
	inquire := func(name string, d design) *inquiry {
		in := g.newInquiry(base, d, saved.Inquiries[name])
		join(name, in)
		return in
	}
	budget := func(name string, limit float64) *gate.Budget {
		b := saved.Budgets[name].Clone()
		b.Terms, b.Limit = base, limit
		b.Terms.Alpha = gate.OtherAlpha
		join(name, &b)
		return &b
	}
	tripwire := func(rule gate.Rule) *gate.Tripwire {
		t := saved.Rules[rule.Outcome].Clone()
		t.Rule = rule
		join(rule.Outcome, &t)
		return &t
	}

	p.errors = inquire(gate.Errors, design{overall: gate.ErrorsAlpha, recent: gate.RecentErrorsAlpha, routes: gate.RouteErrorsAlpha})
	for i, q := range gate.Quantiles {
		p.latency[i] = inquire(q.Gate, design{overall: gate.LatencyAlpha, recent: gate.RecentLatencyAlpha, youth: true, freezes: true})
	}
	p.routeLatency = inquire(gate.RouteLatency, design{routes: gate.RouteLatencyAlpha, youth: true, freezes: true})
	p.clientErrors = inquire(gate.ClientErrors, design{overall: gate.OtherAlpha, routes: gate.KindsAlpha, youth: true})
	p.responses = inquire(gate.Responses, design{routes: gate.KindsAlpha, youth: true, steady: true})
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
	p.load = &loadGate{guard: g, loadCase: &saved.Load, fullAt: g.life.Now}
	p.load.stepStart = p.load.errorsSoFar()
	join(gate.FullLoad, p.load)
	g.files.stored = &saved.Files
	join(gate.MissingFiles, g.files)
	p.clients = clientsGate{g, &saved.Clients}
	join(gate.Clients, p.clients)
	p.replay = new(saved.Replay.clone())
	for _, name := range gate.ReplayGates {
		join(name, replayGate{p.replay, name})
	}

	g.config.Store(new(spec.Gates))
	g.routes.declare(spec.Changes)
	g.noteWaivers()
	g.advance(-1)
}

// design is a statistical gate's α for each of its parts, or 0 for a part that it lacks.
type design struct {
	overall, recent, routes float64
	// youth is set for what a process's age or share can change, which the control must then confirm.
	youth, freezes, steady bool
}

func (g *Guard) newInquiry(base gate.Terms, d design, saved savedInquiry) *inquiry {
	base.Freezes, base.Steady = d.freezes, d.steady
	terms := func(alpha float64, every bool) gate.Terms {
		t := base
		t.Alpha, t.Every = alpha, every
		return t
	}
	in := &inquiry{guard: g, terms: terms(d.routes, true), youth: d.youth, accepted: saved.Accepted, opened: saved.Opened, known: saved.Known}
	if d.overall > 0 {
		in.overall = &gate.Trial{Old: resume(saved.Overall.Old, terms(d.overall, false))}
		if d.recent > 0 {
			in.overall.Recent = resume(saved.Overall.Recent, terms(d.recent, false))
		}
		if d.youth {
			in.overall.Control = resume(saved.Overall.Control, terms(d.overall+d.recent, true))
		}
	}
	for _, t := range saved.Routes {
		if q := g.routes.question(t.questionName); q != nil {
			q.place, q.active = t.Place, false
			in.open(q, t.Trial)
		}
	}
	return in
}

func (g *Guard) clock(settled time.Duration) gate.Clock {
	life := &g.life
	return gate.Clock{Now: life.Now, Watched: life.Watched, Settled: settled, PeriodEnd: life.PeriodEnd, Controlled: g.hasControl()}
}

// hasControl stays true once a control has been seen, unless sluiced has given that up.
func (g *Guard) hasControl() bool { return g.life.Controlled && !g.life.Spec.NoControl }

func (g *Guard) advance(settled time.Duration) {
	clock := g.clock(settled)
	for _, m := range g.panel.members {
		m.Advance(clock)
	}
}

// noteWaivers publishes which gates have been accepted, for requests to read without the lock.
func (g *Guard) noteWaivers() {
	var names []string
	for _, m := range g.panel.members {
		if in, ok := m.judge.(*inquiry); ok && (in.accepted || g.panel.clients.Accepted) {
			names = append(names, m.name)
		}
	}
	g.waivers.Store(&names)
}

func (g *Guard) waived(name string) bool { return slices.Contains(*g.waivers.Load(), name) }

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
		if (m.Fired() && !blameless(m) || m.Suspects(g.life.Now)) && g.action(m) != gate.Notify {
			return true
		}
	}
	return false
}

// enforce acts on a failed gate, as soon as there is a baseline to go back to.
func (g *Guard) enforce() {
	life := &g.life
	for _, m := range g.panel.members {
		if g.final() || !m.Fired() || g.action(m) != gate.Rollback {
			continue
		}
		// With no baseline beside it, a failing canary may be the victim of an outage.
		alone := m.name == gate.MostRequestsFail
		switch {
		case alone && life.LastSplit > 0:
			g.panel.load.mostFailed(g.panel.mostFail.Rule)
			life.FellBack, life.FellBackFor = true, "most requests failed at 100%"
		case g.conditions.BaselineCanServe:
			life.Trip = &api.Trip{Epoch: life.Spec.Epoch, Gate: m.name, Reason: g.report(m).Detail, Actor: "guard", Automatic: true, NoBlock: alone}
		}
	}
}
