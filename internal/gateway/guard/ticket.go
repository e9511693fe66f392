package guard

import (
	"net/http"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/route"
)

// Arm is the part that an instance plays in a release.
type Arm uint8

// The arms.
const (
	Baseline Arm = iota
	Canary
	// Control is a fresh copy of the baseline, as old as the first canaries.
	Control
	// Newcomer is a canary that joined later. It is younger than the control, so it is not compared with that.
	Newcomer
	arms
)

// side returns Baseline for the old version and Canary for the new.
func (a Arm) side() Arm { return a % 2 }

// Split is the odds with which a request, or its client, was assigned.
type Split struct {
	// Share is the probability of the new version rather than the old. It is 0 or 1 when only one was eligible.
	Share float64
	// Duel is the probability of Canary rather than Control, or 0 if either could not be chosen.
	Duel float64
}

// Request is how one attempt was routed.
type Request struct {
	Arm Arm
	Split
	// Randomised is true when weights chose the arm, even at a share of 0 or 1. It is false for a
	// pinned, previewed or retried request, which no gate then judges.
	Randomised bool
	// Client is a sticky client's position, or 0 if the request was assigned by itself.
	Client uint64
	// Fresh is set if the position was drawn for this request. The client may never come back.
	Fresh bool
	// Page is set if a browser is loading a page.
	Page bool
	// Route is nil if the request fits no known route.
	Route *route.Route
}

// Ticket follows one attempt. Keep it by value, and do not call its methods concurrently.
type Ticket struct {
	guard  *Guard
	cohort *cohort
	route  *routeState
	start  time.Time
	// client is 0 unless the request belongs to a sticky client and could have gone to either version.
	client   uint64
	latency  time.Duration
	timings  timings
	arm      Arm
	fresh    bool
	answered bool
}

// Begin is called just before the request is sent to an instance.
func (g *Guard) Begin(now time.Time, r Request) Ticket {
	if g == nil || g.closed.Load() {
		return Ticket{}
	}
	t := Ticket{guard: g, start: now, arm: r.Arm, fresh: r.Fresh}
	if !r.Randomised {
		return t
	}
	split := Split{min(r.Share, 1), r.Duel}
	if !(split.Share > 0) || r.Arm.side() == Baseline && g.masked.Load() {
		split = Split{}
	}
	t.route, t.timings = g.routes.find(r.Route), asRequest
	if r.Client != 0 && split.Share > 0 && (!r.Fresh || r.Page && r.Arm.side() == Canary) {
		t.timings = g.clients.admit(r, &split)
	}
	if gate.Comparable(split.Share) {
		t.client = r.Client
	}
	if !t.route.timed() {
		t.timings &= asNewClient
	}
	t.cohort = g.cohortFor(split)
	t.cohort.begin(t.arm, t.timings)
	return t
}

// FirstByte is called at the first byte of the body, or at a protocol switch. Later calls do nothing.
func (t *Ticket) FirstByte(now time.Time) { t.answer(now, true) }

// answer stops the latency clock. Only a real response teaches the guard what is usual.
func (t *Ticket) answer(now time.Time, responded bool) {
	if t.cohort == nil || t.answered {
		return
	}
	t.answered, t.latency = true, now.Sub(t.start)
	t.cohort.answer(t.arm, t.timings, t.latency)
	if t.timings&asProbe != 0 {
		t.guard.clients.timed(t.client, t.latency, &t.cohort.duelLimits[t.arm.side()])
	}
	if responded {
		t.guard.traffic[t.arm.side()].latency.add(t.latency)
		if t.arm == Control {
			t.guard.traffic[Control].latency.add(t.latency)
		}
	}
}

// End is called when the response has ended, for whatever reason. Later calls do nothing.
func (t *Ticket) End(now time.Time, r gate.Result) {
	g := t.guard
	if g == nil {
		return
	}
	failed := g.config.Load().Fails(r)
	abandoned := r.ClientGone && r.Status == 0 && !failed
	side := t.arm.side()
	g.traffic[side].count(failed, r.Outcome)
	if t.arm == Control {
		g.traffic[Control].count(failed, r.Outcome)
	}
	var serial int64
	if t.cohort != nil && !abandoned {
		serial = g.traffic[side].judged.Add(1)
	}
	switch {
	case failed:
		g.judge(now, t, r.Outcome, serial)
	case t.cohort == nil:
	case abandoned && side == Baseline:
		g.abandon(now, t)
	case !abandoned && side == Canary && r.Status < http.StatusBadRequest && !r.Excused:
		g.served.Add(1)
	}
	// Last, so that a request never looks settled before its failure is counted.
	if t.cohort != nil {
		t.answer(now, r.Status != 0)
		if !r.Excused {
			g.examine(t, r, failed)
		}
		t.cohort.arms[t.arm].ended.Add(1)
	}
	*t = Ticket{}
}

// judge weighs a failure at once, since each further request to a broken canary is harm.
func (g *Guard) judge(now time.Time, t *Ticket, outcome string, serial int64) {
	g.lock(now)
	defer g.unlock()
	if g.final() {
		return
	}
	rule, side := g.panel.rules[outcome], t.arm.side()
	if rule != nil && side == Baseline {
		rule.Excuse()
	}
	if t.cohort == nil {
		return
	}
	for _, c := range *g.open.Load() {
		g.charge(c)
	}
	g.traffic[side].failed.Add(1)
	g.blame(t)
	if side != Canary {
		return
	}
	hit := gate.Hit{At: g.life.Now, Serial: serial}
	if rule != nil {
		rule.Hit(hit)
	}
	if g.conditions.Share >= 1 && g.conditions.BaselineCanServe {
		g.panel.mostFail.Hit(hit)
	}
}

// abandon counts a baseline request that its client gave up on while the canary was under
// suspicion. Otherwise an outage that hangs the baseline would show only on the canary.
func (g *Guard) abandon(now time.Time, t *Ticket) {
	g.lock(now)
	defer g.unlock()
	if !g.final() && g.panel.errors.doubts(g.life.Now) {
		g.blame(t)
		t.route.failures.count(t, true, g.clients.offend(t, t.route.failures.topic))
		g.routes.touch(t.route, t.cohort.split)
	}
}

// blame bets on a failure. It is a sticky client that was assigned at random, so its failures count only once.
func (g *Guard) blame(t *Ticket) {
	var bad [2]gate.Counts
	bad[t.arm.side()].Bad = 1
	now, trial, s := g.life.Now, g.panel.errors.overall, sample(t.cohort.split.Share, bad)
	if t.client == 0 {
		trial.Old.Observe(now, s)
		return
	}
	s.Sticky = true
	if g.clients.offend(t, anyFailure) == 1 {
		trial.Old.Observe(now, s)
	} else {
		trial.Old.Count(s)
	}
	switch first, repeat := g.clients.fail(t, now); {
	case first && !t.fresh:
		trial.Recent.Observe(now, s)
	case repeat && t.arm.side() == Canary:
		trial.Old.Repeat(now, s.Share)
		trial.Recent.Repeat(now, s.Share)
	}
}

func sample(share float64, counts [2]gate.Counts) gate.Sample {
	return gate.Sample{Share: share, Canary: counts[Canary], Baseline: counts[Baseline]}
}
