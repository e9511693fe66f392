package main

import (
	"cmp"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gate/sim"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/route"
	"sluice/internal/gateway/routing"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// A request is one simulated exchange.
type request struct {
	at  time.Duration
	arm guard.Arm
	// client is 0 for a request that is assigned by itself.
	client, route int
	latency       time.Duration
	result        gate.Result
	harmed        bool
}

type openRequest struct {
	ticket guard.Ticket
	end    time.Duration
	result gate.Result
}

const (
	// longest is how far ahead a request can end.
	longest = 100 * time.Second
	// learning is how long the gateway has seen the site's traffic before the release.
	learning = 2 * time.Minute
	// leastLearnt is the requests that a quiet site has had over a longer time.
	leastLearnt = 240
)

// live sends every request through the real routing and guard, with all of its gates, on a simulated clock.
type live struct {
	row
	sim.Outcome
	rng    *rand.Rand
	guard  *guard.Guard
	origin time.Time
	adjust []func(*request)
	// ending holds the open requests by the tick that they end in.
	ending [longest / guard.TickEvery][]openRequest
	// pool's instances are numbered as the guard's arms are.
	pool    *routing.Pool
	share   float64
	routes  route.Table
	cookies []routing.Client
	next    request
	// replays is nil unless the row has replay on.
	replays *replays
}

func (r row) bake(rng *rand.Rand) sim.Outcome {
	if r.models == nil && r.clients == 0 {
		return r.Bake(rng)
	}
	l := &live{row: r, rng: rng, origin: time.Now(), cookies: make([]routing.Client, r.clients+1)}
	var err error
	if l.guard, err = guard.New(l.origin, api.Guard{
		Release: "r", Baseline: "old", Canary: "new",
		PlannedBake: timespan.Duration(r.Planned()), Lease: timespan.Duration(2 * r.Length()),
		Replay: api.ReplayTerms{Requests: release.Plan{}.Required(), Within: timespan.Duration(r.Planned())},
	}); err != nil {
		panic(err)
	}
	l.guard.Cover(&l.routes)
	for _, m := range r.models {
		l.adjust = append(l.adjust, m(rng))
	}
	if r.replay {
		l.replays = newReplays()
	}
	for i := 0.0; r.site != nil && i < max(r.Rate*learning.Seconds(), leastLearnt); i++ {
		if rank, known := r.site.visit(rng, &l.routes); r.replay && known != nil {
			l.replays.keep(rank, known)
		}
	}
	l.run()
	if r.process != nil && !l.RolledBack && !l.Paused {
		failed, _ := r.process.Run(rng.Uint64())
		l.Paused = failed.Name != ""
	}
	return l.Outcome
}

func (l *live) run() {
	arrival := sim.Wait(l.rng, l.Rate)
	for _, span := range l.Timeline(l.rng) {
		l.split(span.Share)
		for ; ; arrival += sim.Wait(l.rng, l.Rate) {
			for l.At+guard.TickEvery <= min(arrival, span.End) {
				l.replays.step(l, span)
				if l.tick(); l.RolledBack || l.Paused {
					return
				}
			}
			if arrival >= span.End {
				break
			}
			l.send(arrival, span)
		}
	}
	// With replay on, a gate that only lacks live traffic does not hold a step.
	l.Held = l.replays != nil && l.replays.Doubtful() || slices.ContainsFunc(l.guard.Status(l.origin.Add(l.At)).Gates, func(r gate.Report) bool {
		return r.Lacking() && (l.replays == nil || !r.Idle)
	})
}

func (l *live) split(share float64) {
	weight := int(math.Round(share * 1000))
	instances := []routing.Instance{{Version: "old", Weight: 1000 - weight}, {Version: "new", Weight: weight}}
	if l.control {
		instances = append(instances, routing.Instance{Version: "old", Weight: 1, Control: true})
	}
	l.share, l.pool = share, routing.Compile(routing.Policy{Baseline: "old", Canary: "new"}, instances).Pool("")
}

func (l *live) tick() {
	slot := &l.ending[int(l.At/guard.TickEvery)%len(l.ending)]
	for i := range *slot {
		open := &(*slot)[i]
		open.ticket.End(l.origin.Add(open.end), open.result)
	}
	// Handing the slice on keeps the simulation from allocating.
	if next := &l.ending[int(l.At/guard.TickEvery+8)%len(l.ending)]; *next == nil {
		*next = (*slot)[:0]
	}
	*slot = nil
	l.At += guard.TickEvery
	now := l.origin.Add(l.At)
	conditions := guard.Conditions{BaselineCanServe: true, CanaryCanServe: true, Share: l.share, Control: l.control}
	if l.replays.rehearsing() {
		conditions.Share = 0
	}
	l.guard.Tick(now, conditions)
	if l.guard.Masked() && l.At%time.Second == 0 {
		status := l.guard.Status(now)
		l.RolledBack = status.State == api.Tripped
		l.Paused = !l.RolledBack && slices.ContainsFunc(status.Gates, func(r gate.Report) bool {
			return r.Verdict == gate.Fail && r.Action == gate.Pause
		})
		if (l.RolledBack || l.Paused) && l.explain != nil {
			l.explain(l.At, status)
		}
	}
}

// assign routes a request as the gateway does.
func (l *live) assign(client int) guard.Request {
	r := guard.Request{Randomised: true, Split: guard.Split{Share: l.share, Duel: l.pool.DuelShare()}, Page: client != 0}
	cookie := &l.cookies[client]
	if r.Fresh = client != 0 && cookie.Position == 0; r.Fresh {
		cookie.Position = l.rng.Uint64()
	}
	switch r.Client = cookie.Position; {
	case l.guard.Masked(), l.replays.rehearsing():
		r.Split = guard.Split{}
	case client == 0:
		r.Arm = guard.Arm(l.pool.At(l.rng.Uint64()))
	default:
		if !r.Fresh {
			drawn := guard.Arm(l.pool.At(cookie.Position))
			cookie.Seat = l.guard.Seat(guard.Visit{Client: cookie.Position, Seat: cookie.Seat, Drawn: drawn, Page: true, Movable: true})
		}
		r.Arm, r.Randomised = guard.Arm(l.pool.Place(*cookie)), cookie.Seat != routing.SentBack
	}
	return r
}

// answer decides a request's result and latency, and returns how much of that is the regression's harm.
func (l *live) answer(r *request, span sim.Span) (harm float64) {
	errorRate := span.Baseline
	if r.arm == guard.Canary {
		errorRate = span.Canary
	}
	if errorRate > 0 && l.rng.Float64() < errorRate {
		r.result.Status = http.StatusInternalServerError
		if r.arm == guard.Canary {
			harm = l.Blame(r.at)
		}
	}
	for _, adjust := range l.adjust {
		adjust(r)
	}
	if r.harmed {
		harm++
	}
	return harm
}

func (l *live) send(at time.Duration, span sim.Span) {
	r := &l.next
	*r = request{at: at, result: gate.Result{Status: http.StatusOK}}
	if l.clients > 0 && l.rng.Float64() >= l.unsticky {
		// With uneven set, the busiest tenth of the clients send nearly half of the requests.
		r.client = 1 + int(float64(l.clients)*math.Pow(l.rng.Float64(), cmp.Or(l.uneven, 1)))
	}
	routed := l.assign(r.client)
	if r.arm = routed.Arm; l.site != nil {
		if r.route, routed.Route = l.site.visit(l.rng, &l.routes); r.route == scanner {
			r.result.Status = http.StatusNotFound
		}
	}
	if harm := l.answer(r, span); !l.replays.shield(l, *r, span) {
		l.Harm += harm
	}
	now := l.origin.Add(at)
	ticket := l.guard.Begin(now, routed)
	if r.latency == 0 {
		ticket.End(now, r.result)
		return
	}
	end := at + min(r.latency, longest-time.Second)
	slot := &l.ending[int(end/guard.TickEvery)%len(l.ending)]
	*slot = append(*slot, openRequest{ticket, end, r.result})
}
