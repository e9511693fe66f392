package guard

import (
	"net/http"
	"time"

	"sluice/internal/gate"
)

// Arm is one side of a release.
type Arm uint8

// The arms.
const (
	Baseline Arm = iota
	Canary
)

// Request is how one attempt was routed.
type Request struct {
	Arm Arm
	// Share is the probability with which routing chose the canary over the baseline for this
	// request, or with affinity for this client. It is 0 or 1 when only one arm was eligible.
	Share float64
	// Randomised is true when weights chose the arm, even at a share of 0 or 1. It is false for a
	// pinned, previewed or retried request, which no gate then judges.
	Randomised bool
	// Client is a hash of the affinity key, or 0 if the request was assigned by itself.
	Client uint64
}

// Result is how an attempt ended.
type Result struct {
	// Status is the instance's HTTP status, or 0 if it sent none.
	Status int
	// Failed marks a fault that Status does not show: a timeout, a broken stream, a gRPC server fault.
	Failed bool
	// Outcome is the app's X-Sluice-Outcome, from the header or the trailer.
	Outcome string
	// ClientGone is set when the client hung up first. That excuses Failed, but not a 5xx or an
	// outcome that the instance had already sent: leave Status 0 if the gateway made it up.
	ClientGone bool
}

// Ticket follows one attempt. Keep it by value, and do not call its methods concurrently.
type Ticket struct {
	guard    *Guard
	cohort   *cohort
	start    time.Time
	client   uint64
	arm      Arm
	probe    bool
	answered bool
}

// Begin is called just before the request is sent to an instance.
func (g *Guard) Begin(now time.Time, r Request) Ticket {
	if g == nil || g.closed.Load() {
		return Ticket{}
	}
	t := Ticket{guard: g, start: now, client: r.Client, arm: r.Arm}
	if !r.Randomised {
		return t
	}
	share := min(r.Share, 1)
	if !(share > 0) || r.Arm == Baseline && g.masked.Load() {
		share = 0
	}
	fresh := true
	t.probe = true
	if r.Client != 0 && gate.Comparable(share) {
		fresh, t.probe = g.currentPeriod().admit(r.Client)
	}
	t.cohort = g.cohortFor(share)
	t.cohort.arms[r.Arm].begin(fresh, t.probe)
	return t
}

// FirstByte is called at the first byte of the body, or at a protocol switch. Later calls do nothing.
func (t *Ticket) FirstByte(now time.Time) { t.answer(now, true) }

// answer stops the latency clock. Only a real response teaches the guard what is usual.
func (t *Ticket) answer(now time.Time, responded bool) {
	if t.cohort == nil || t.answered {
		return
	}
	t.answered = true
	latency := now.Sub(t.start)
	tally := &t.cohort.arms[t.arm]
	tally.all.answer(latency, &t.cohort.budgets)
	if t.probe {
		tally.probes.answer(latency, &t.cohort.limits[t.arm])
	}
	if responded {
		t.guard.traffic[t.arm].latency.add(latency)
	}
}

// ConnectFailed ends an attempt that never reached its instance. It counts against the arm even if a retry succeeds.
func (t *Ticket) ConnectFailed(now time.Time) { t.End(now, Result{Failed: true}) }

// End is called when the response has ended, for whatever reason. Later calls do nothing.
func (t *Ticket) End(now time.Time, r Result) {
	g := t.guard
	if g == nil {
		return
	}
	failed := r.Status >= http.StatusInternalServerError || r.Failed && !r.ClientGone || g.config.Load().Failure(r.Outcome)
	abandoned := r.ClientGone && r.Status == 0 && !failed
	traffic := &g.traffic[t.arm]
	traffic.requests.Add(1)
	if failed {
		traffic.errors.Add(1)
	}
	var serial int64
	if t.cohort != nil && !abandoned {
		serial = traffic.judged.Add(1)
	}
	switch {
	case failed || r.Status >= http.StatusBadRequest:
		g.judge(now, t, r.Outcome, failed, serial)
	case abandoned:
		if t.arm == Baseline && t.cohort != nil {
			g.abandon(now, t)
		}
	case t.arm == Canary && t.cohort != nil:
		g.served.Add(1)
		if p := g.period.Load(); p != nil {
			p.satisfy(t.client)
		}
	}
	// Last, so that a request never looks settled before its failure is counted.
	if t.cohort != nil {
		t.answer(now, r.Status != 0)
		t.cohort.arms[t.arm].ended.Add(1)
	}
	*t = Ticket{}
}

// judge weighs a failure or a 4xx at once, since each further request to a broken canary is harm.
func (g *Guard) judge(now time.Time, t *Ticket, outcome string, failed bool, serial int64) {
	g.lock(now)
	defer g.unlock()
	if g.final() {
		return
	}
	rule := g.panel.rules[outcome]
	if rule != nil && t.arm == Baseline {
		rule.Excuse()
	}
	if t.cohort == nil {
		return
	}
	for _, c := range *g.open.Load() {
		g.charge(c)
	}
	if !failed {
		g.blame(g.panel.clientErrors, t)
		return
	}
	g.traffic[t.arm].failed.Add(1)
	g.blame(g.panel.errors, t)
	if t.arm != Canary {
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
	if !g.final() && g.panel.errors.Doubts(g.life.Now) {
		g.blame(g.panel.errors, t)
	}
}

func (g *Guard) blame(c *gate.Comparison, t *Ticket) {
	now, share := g.life.Now, t.cohort.share
	if p := g.period.Load(); p != nil && t.client != 0 && gate.Comparable(share) {
		first, repeat := p.offend(offender{t.client, c == g.panel.errors}, now)
		if repeat && t.arm == Canary {
			c.Repeat(now, share)
		}
		if !first {
			return
		}
	}
	var bad [2]gate.Counts
	bad[t.arm].Bad = 1
	c.Observe(now, sample(share, bad))
}

func sample(share float64, counts [2]gate.Counts) gate.Sample {
	return gate.Sample{Share: share, Canary: counts[Canary], Baseline: counts[Baseline]}
}
