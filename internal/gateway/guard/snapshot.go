package guard

import (
	"fmt"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
)

const format = 2

// Snapshot is a guard's durable state, for encoding/json. It holds the preview secret.
type Snapshot struct {
	Format    int                  `json:"format"`
	Lifecycle lifecycle            `json:"lifecycle"`
	Evidence  evidence             `json:"evidence"`
	Served    int64                `json:"served"`
	Traffic   [Control + 1]reading `json:"traffic"`
	Routes    []savedRoute         `json:"routes,omitempty"`
	Clients   savedClients         `json:"clients,omitzero"`
}

// Snapshot copies the state that must survive a restart.
func (g *Guard) Snapshot(now time.Time) Snapshot {
	g.lock(now)
	defer g.mu.Unlock()
	g.publish()
	return Snapshot{
		Format: format, Lifecycle: g.life, Evidence: g.save(true), Served: g.served.Load(),
		Traffic: [...]reading{g.traffic[Baseline].read(), g.traffic[Canary].read(), g.traffic[Control].read()},
		Routes:  g.routes.save(), Clients: g.clients.save(),
	}
}

// Restore continues from a snapshot, with the stakes that it had left. The time between the two
// counts neither as bake nor against the lease.
func Restore(now time.Time, s Snapshot) (*Guard, error) {
	if s.Format == 1 {
		s = fromFormat1(s)
	}
	if s.Format != format {
		return nil, fmt.Errorf("the stored guard has format %d and this gateway reads format %d: run the version that wrote it", s.Format, format)
	}
	if err := validate(s.Lifecycle.Spec); err != nil {
		return nil, err
	}
	g := &Guard{
		origin: now.Add(-s.Lifecycle.Now), life: s.Lifecycle,
		conditions: Conditions{BaselineCanServe: true}, changed: make(chan struct{}),
		routes: newRouteBook(), clients: newClientBook(), files: &filesGate{asks: map[offence]ask{}, findings: map[string]int{}},
	}
	g.files.sought.Store(new([]Lack))
	g.controlled.Store(g.life.Controlled)
	g.routes.restore(s.Routes)
	g.clients.restore(s.Clients)
	g.clients.now, g.fed.at = g.life.Now, g.life.Watched
	g.life.restarted = g.life.Revision > 0
	g.served.Store(s.Served)
	for arm, r := range s.Traffic {
		g.traffic[arm].restore(r)
	}
	for side := range g.budgeted {
		g.budgeted[side] = gate.Counts{Bad: s.Traffic[side].Failed, Total: s.Traffic[side].Judged}
	}
	g.configure(s.Evidence)
	g.open.Store(&[]*cohort{})
	if g.life.PeriodEnd > 0 {
		// Which clients were counted is not stored, so their period cannot go on.
		g.forgetPeriod()
		g.life.PeriodEnd, g.clients.returned = max(g.life.Watched, g.life.PeriodEnd)+periodLength, true
	}
	g.publish()
	return g, nil
}

// fromFormat1 makes each gate's one comparison its comparison with the old version.
func fromFormat1(s Snapshot) Snapshot {
	s.Format, s.Lifecycle.Trip = 2, withOutcome(s.Lifecycle.Trip)
	s.Evidence.Inquiries = map[string]savedInquiry{}
	for name, c := range s.Evidence.Comparisons {
		if s.Lifecycle.PeriodEnd > 0 {
			c.Forget() // it was won on clients, and format 1 does not say which
		}
		s.Evidence.Inquiries[name] = savedInquiry{Overall: gate.Trial{Old: &c}, Accepted: c.Accepted}
	}
	return s
}

// withOutcome reads a stored trip that has its outcome, in brackets, in place of a gate's name.
func withOutcome(stored *api.Trip) *api.Trip {
	for _, outcome := range []release.Outcome{release.Cancelled, release.Failed, release.Inconclusive} {
		if stored != nil && stored.Gate == "("+string(outcome)+")" {
			trip := *stored
			trip.Gate, trip.Outcome = "", outcome
			return &trip
		}
	}
	return stored
}
