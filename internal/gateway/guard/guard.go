package guard

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/route"
)

const (
	// TickEvery is how often Tick should be called.
	TickEvery = 100 * time.Millisecond
	// DefaultLease is the lease of a guard that names none.
	DefaultLease = 5 * time.Minute
	// longestTick keeps the time that the gateway was frozen from counting as bake.
	longestTick = 5 * time.Second
)

// Conditions is what routing would do if the guard masked nothing.
type Conditions struct {
	// An arm can serve when it has a healthy or degraded instance that is not draining, whatever its weight.
	BaselineCanServe, CanaryCanServe bool
	// Share is the canary's part of the two arms' weights, from 0 to 1, whatever their health.
	Share float64
	// Canaries is how many canary instances can serve. More than ever before starts the warm-up again.
	Canaries int
	// Control is set if the release has a control instance.
	Control bool
}

// Guard watches one release.
type Guard struct {
	origin time.Time

	// Requests read and write these without the lock.
	masked atomic.Bool
	closed atomic.Bool
	config atomic.Pointer[gate.Config]
	open   atomic.Pointer[[]*cohort]
	// traffic holds the old version's, the new one's, and the control's part of the old.
	traffic    [Control + 1]traffic
	served     atomic.Int64
	controlled atomic.Bool
	waivers    atomic.Pointer[[]string]
	routes     *routeBook
	clients    *clientBook
	files      *filesGate

	mu                 sync.Mutex
	life               lifecycle
	panel              panel
	conditions         Conditions
	pending            []*cohort
	spare              []*routeState
	limits, duelLimits limits
	limitsAt           time.Duration
	// settled is the moment by which every baseline request then open had been counted, as of the last tick.
	settled time.Duration
	// servedCold is the part of served that came during the warm-up.
	servedCold int64
	budgeted   [2]gate.Counts
	// fed is each version's count of requests, and the bake time, when the canary last had one.
	fed struct {
		canary, old int64
		at          time.Duration
	}
	coverage  coverage
	published headline
	changed   chan struct{}
}

// lifecycle is the guard's state apart from its evidence. Times are since the guard was made.
type lifecycle struct {
	Spec      api.Guard     `json:"spec"`
	Revision  int64         `json:"revision"`
	Now       time.Duration `json:"now"`
	TickedAt  time.Duration `json:"tickedAt"`
	RenewedAt time.Duration `json:"renewedAt"`
	// Watched covers the release and StepWatched the step.
	Watched     time.Duration `json:"watched"`
	StepWatched time.Duration `json:"stepWatched"`
	// ColdAt is the Watched at which the last of MostCanaries instances joined.
	ColdAt       time.Duration `json:"coldAt,omitempty"`
	MostCanaries int           `json:"mostCanaries,omitempty"`
	// PeriodEnd is the Watched at which clients are next counted afresh. It is 0 until a sticky client returns.
	PeriodEnd   time.Duration `json:"periodEnd,omitempty"`
	LastSplit   float64       `json:"lastSplit,omitempty"`
	Trip        *api.Trip     `json:"trip,omitempty"`
	Committed   bool          `json:"committed,omitempty"`
	Lapsed      bool          `json:"lapsed,omitempty"`
	FellBack    bool          `json:"fellBack,omitempty"`
	FellBackFor string        `json:"fellBackFor,omitempty"`
	// Controlled is set once the release has had a control.
	Controlled bool `json:"controlled,omitempty"`
	restarted  bool
}

// New arms a guard.
func New(now time.Time, spec api.Guard) (*Guard, error) {
	return Restore(now, Snapshot{Format: format, Lifecycle: lifecycle{Spec: spec}})
}

func validate(spec api.Guard) error {
	var problem string
	switch err, changes := spec.Gates.Validate(), route.CheckPatterns(spec.Changes); {
	case spec.Release == "" || spec.Baseline == "" || spec.Canary == "":
		problem = "a guard needs a release, a baseline and a canary"
	case spec.Baseline == spec.Canary:
		problem = fmt.Sprintf("baseline and canary are both %q: name two versions", spec.Canary)
	case spec.Epoch < 0 || spec.Sequence < 0 || spec.Gateways < 0:
		problem = "a guard's epoch, sequence and gateways cannot be negative"
	case err != nil:
		problem = "gates: " + err.Error()
	case changes != nil:
		problem = "changes: " + changes.Error()
	default:
		return nil
	}
	return &api.Error{Status: http.StatusBadRequest, Message: problem}
}

func (g *Guard) refuse(code api.Code, why string) error {
	spec := &g.life.Spec
	return &api.Error{Status: http.StatusConflict, Code: code, Message: fmt.Sprintf("canary %s of release %s %s", spec.Canary, spec.Release, why)}
}

func (g *Guard) final() bool { return g.life.Trip != nil || g.life.Committed }

// lock takes the mutex and brings the clock, which never runs backwards, and the lease up to date.
func (g *Guard) lock(now time.Time) {
	g.mu.Lock()
	life := &g.life
	life.Now = max(life.Now, now.Sub(g.origin))
	if !g.final() && life.Now-life.RenewedAt >= life.Spec.Lease.Or(DefaultLease) {
		life.Lapsed = true
	}
}

func (g *Guard) unlock() {
	g.publish()
	g.mu.Unlock()
}

// do runs one admin call and returns the status that it leaves, also when it is refused.
func (g *Guard) do(now time.Time, call func() error) (api.GuardStatus, error) {
	g.lock(now)
	defer g.mu.Unlock()
	err := call()
	g.publish()
	return g.status(), err
}

// Arm repeats or updates the guard within its epoch, and keeps the evidence. A guard that has
// tripped or committed just reports its state.
func (g *Guard) Arm(now time.Time, spec api.Guard) (api.GuardStatus, error) {
	return g.do(now, func() error {
		if err := validate(spec); err != nil {
			return err
		}
		life := &g.life
		switch old := life.Spec; {
		case spec.Release != old.Release || spec.Baseline != old.Baseline || spec.Canary != old.Canary:
			return g.refuse(api.CodeStale, "holds this epoch: use a higher one for another release")
		case spec.Sequence < old.Sequence:
			return g.refuse(api.CodeStale, fmt.Sprintf("is at sequence %d, past %d", old.Sequence, spec.Sequence))
		case g.final():
			return nil
		case spec.Sequence > old.Sequence:
			life.Spec.Sequence = spec.Sequence
			g.nextStep()
		}
		if spec.Sequence = life.Spec.Sequence; !reflect.DeepEqual(spec, life.Spec) {
			life.Spec = spec
			g.configure(g.save(false))
		}
		g.renew()
		return nil
	})
}

func (g *Guard) nextStep() {
	g.collect()
	life := &g.life
	if life.FellBack {
		g.panel.mostFail.Latch, g.panel.mostFail.Recent = gate.Latch{}, nil
	}
	life.Lapsed, life.FellBack, life.StepWatched, life.TickedAt = false, false, 0, life.Now
	life.FellBackFor = ""
	g.served.Store(0)
	g.servedCold = 0
	for _, m := range g.panel.members {
		m.NextStep()
	}
	g.noteWaivers()
}

func (g *Guard) renew() {
	if !g.life.Lapsed {
		g.life.RenewedAt, g.life.restarted = g.life.Now, false
	}
}

// Renew extends the lease. A guard that has lapsed, tripped or committed just reports its state.
func (g *Guard) Renew(now time.Time) api.GuardStatus {
	status, _ := g.do(now, func() error { g.renew(); return nil })
	return status
}

// Resume accepts, for the rest of the step, the failures whose action is pause: those of the named gates or, with none named, all.
func (g *Guard) Resume(now time.Time, gates ...string) api.GuardStatus {
	status, _ := g.do(now, func() error {
		for _, m := range g.panel.members {
			in, compares := m.judge.(*inquiry)
			failed := m.Fired() || compares && in.implicated()
			named := len(gates) == 0 || slices.Contains(gates, m.name)
			if failed && named && !g.final() && g.action(m) == gate.Pause {
				m.Accept()
				g.clients.pardon()
			}
		}
		g.noteWaivers()
		return nil
	})
	return status
}

// Trip stops the canary for good. The first trip's cause is the one kept.
func (g *Guard) Trip(now time.Time, trip api.Trip) (api.GuardStatus, error) {
	return g.do(now, func() error {
		switch life := &g.life; {
		case trip.Epoch != 0 && trip.Epoch != life.Spec.Epoch:
			return g.refuse(api.CodeStale, fmt.Sprintf("is in epoch %d, not %d", life.Spec.Epoch, trip.Epoch))
		case life.Trip != nil:
		case life.Committed && !trip.Force:
			return g.refuse(api.CodeCommitted, "is committed: to go back, use sluice rollback")
		case trip.Automatic && !g.conditions.BaselineCanServe:
			return g.refuse(api.CodeLastVersion, "is the only version that can serve: restore the baseline, or abort by hand")
		default:
			trip.Epoch = life.Spec.Epoch
			life.Trip, life.Committed = &trip, false
		}
		return nil
	})
}

// Commit ends the watch in the canary's favour.
func (g *Guard) Commit(now time.Time) (api.GuardStatus, error) {
	return g.do(now, func() error {
		switch life := &g.life; {
		case life.Committed:
		case life.Trip != nil:
			return g.refuse(api.CodeTripped, "has tripped and cannot be committed")
		case life.Lapsed:
			return g.refuse(api.CodeLapsed, "went unwatched past its lease: arm the guard with a higher sequence")
		case life.FellBack || g.suspected():
			return g.refuse(api.CodeSuspended, "is held by a gate: wait for its verdict, or resume")
		default:
			life.Committed = true
		}
		return nil
	})
}

// Tick counts bake time, weighs the requests since the last call, and ends suspensions and leases.
func (g *Guard) Tick(now time.Time, c Conditions) {
	g.lock(now)
	defer g.unlock()
	life := &g.life
	elapsed := min(life.Now-life.TickedAt, longestTick)
	life.TickedAt = life.Now
	counted := g.conditions.eligible() && c.eligible() && !g.masked.Load() && !life.Lapsed
	g.conditions = c
	if g.final() {
		g.pending = nil
		return
	}
	if g.warmupLeft() > 0 {
		g.servedCold = g.served.Load()
	}
	if counted {
		life.Watched += elapsed
		life.StepWatched += elapsed
	}
	if c.Canaries > life.MostCanaries {
		life.MostCanaries, life.ColdAt = c.Canaries, life.Watched
	}
	if gate.Comparable(c.Share) {
		life.LastSplit = c.Share
	}
	if c.Control && !life.Controlled {
		life.Controlled = true
		g.controlled.Store(true)
	}
	g.learnLimits()
	g.rotate()
	g.settled = g.collect()
	g.turnPeriod()
	g.takeCensus()
	g.advance(g.settled)
	g.enforce()
}

func (c Conditions) eligible() bool {
	return c.CanaryCanServe && c.Share > 0 && (c.BaselineCanServe || c.Share >= 1)
}

// BaselineShows tells a new guard of an outcome that the baseline gave before the release. The
// instant rule for it then leaves the decision to the comparison.
func (g *Guard) BaselineShows(outcome string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if rule := g.panel.rules[outcome]; rule != nil && rule.Baseline == 0 {
		rule.Excuse()
	}
}

// Begun reports whether the canary has had any bake time, after which a new instance is younger than the control.
func (g *Guard) Begun() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.life.Watched > 0
}

// Masked reports whether the canary must get no traffic. A suspension or a lapse does not mask
// the only version that can serve; a trip always does.
func (g *Guard) Masked() bool { return g != nil && g.masked.Load() }

// FellBack returns the share that the canary must go back to, if it has done badly at 100%.
func (g *Guard) FellBack() (share float64, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.life.LastSplit, g.life.FellBack
}

// Changed returns a channel that closes when the revision next rises, as it does whenever Masked changes.
func (g *Guard) Changed() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.changed
}

// Spec returns what the guard was last armed with, including the preview secret.
func (g *Guard) Spec() api.Guard {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.life.Spec
}
