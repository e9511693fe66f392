package guard

import (
	"fmt"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
)

const format = 1

// Snapshot is a guard's durable state, for encoding/json. It holds the preview secret.
type Snapshot struct {
	Format    int        `json:"format"`
	Lifecycle lifecycle  `json:"lifecycle"`
	Evidence  evidence   `json:"evidence"`
	Served    int64      `json:"served"`
	Traffic   [2]reading `json:"traffic"`
}

// Snapshot copies the state that must survive a restart.
func (g *Guard) Snapshot(now time.Time) Snapshot {
	g.lock(now)
	defer g.mu.Unlock()
	g.publish()
	return Snapshot{
		Format: format, Lifecycle: g.life, Evidence: g.panel.save(), Served: g.served.Load(),
		Traffic: [2]reading{g.traffic[Baseline].read(), g.traffic[Canary].read()},
	}
}

// Restore continues from a snapshot, with the stakes that it had left. The time between the two
// counts neither as bake nor against the lease.
func Restore(now time.Time, s Snapshot) (*Guard, error) {
	if s.Format != format {
		return nil, fmt.Errorf("the stored guard has format %d and this gateway reads format %d: run the version that wrote it", s.Format, format)
	}
	if err := validate(s.Lifecycle.Spec); err != nil {
		return nil, err
	}
	g := &Guard{
		origin: now.Add(-s.Lifecycle.Now), life: s.Lifecycle,
		conditions: Conditions{BaselineCanServe: true}, changed: make(chan struct{}),
	}
	g.life.Trip = withOutcome(g.life.Trip)
	g.life.restarted = g.life.Revision > 0
	g.served.Store(s.Served)
	for arm, r := range s.Traffic {
		g.traffic[arm].restore(r)
		g.budgeted[arm] = gate.Counts{Bad: r.Failed, Total: r.Judged}
	}
	g.configure(s.Evidence)
	g.open.Store(&[]*cohort{})
	if g.life.PeriodEnd > 0 {
		// Which clients were counted is not stored, so their period cannot go on.
		g.forgetClients()
		g.beginPeriod()
	}
	g.publish()
	return g, nil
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
