package main

import (
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"sluice/internal/gate/sim"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/timespan"
)

// A request is one simulated exchange. A row's model adjusts it before it is sent.
type request struct {
	at      time.Duration
	arm     guard.Arm
	client  int
	latency time.Duration
	result  guard.Result
}

// A model is made afresh for each bake, since it may keep state.
type model func(*rand.Rand) func(*request)

type openRequest struct {
	ticket guard.Ticket
	end    time.Duration
	result guard.Result
}

// longest is how far ahead a request can end.
const longest = 100 * time.Second

// live sends every request through a real guard, with all of its gates, on a simulated clock.
type live struct {
	row
	sim.Outcome
	rng    *rand.Rand
	guard  *guard.Guard
	origin time.Time
	adjust []func(*request)
	// ending holds the open requests by the tick that they end in.
	ending [longest / guard.TickEvery][]openRequest
	// draws fixes each client's arm, as an affinity hash does.
	draws []float64
	next  request
}

func (r row) bake(rng *rand.Rand) sim.Outcome {
	if r.models == nil && r.clients == 0 {
		return r.Bake(rng)
	}
	l := &live{row: r, rng: rng, origin: time.Now()}
	var err error
	if l.guard, err = guard.New(l.origin, api.Guard{
		Release: "r", Baseline: "old", Canary: "new",
		PlannedBake: timespan.Duration(r.Planned()), Lease: timespan.Duration(2 * r.Length()),
	}); err != nil {
		panic(err)
	}
	for _, m := range r.models {
		l.adjust = append(l.adjust, m(rng))
	}
	for range r.clients {
		l.draws = append(l.draws, rng.Float64())
	}
	l.run()
	return l.Outcome
}

func (l *live) run() {
	arrival := sim.Wait(l.rng, l.Rate)
	for _, span := range l.Timeline(l.rng) {
		for ; arrival < span.End; arrival += sim.Wait(l.rng, l.Rate) {
			for l.At+guard.TickEvery <= arrival {
				if l.tick(span.Share); l.RolledBack {
					return
				}
			}
			l.send(arrival, span)
		}
	}
}

func (l *live) tick(share float64) {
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
	l.guard.Tick(now, guard.Conditions{BaselineCanServe: true, CanaryCanServe: true, Share: share})
	if l.guard.Masked() && l.At%time.Second == 0 {
		l.RolledBack = l.guard.Status(now).State == api.Tripped
	}
}

func (l *live) send(at time.Duration, span sim.Span) {
	r := &l.next
	*r = request{at: at, result: guard.Result{Status: http.StatusOK}}
	share, errorRate, draw := span.Share, span.Baseline, l.rng.Float64()
	if l.clients > 0 {
		r.client = 1 + l.rng.IntN(l.clients)
		draw = l.draws[r.client-1]
	}
	if l.guard.Masked() {
		share = 0
	}
	if draw < share {
		r.arm, errorRate = guard.Canary, span.Canary
	}
	if errorRate > 0 && l.rng.Float64() < errorRate {
		r.result.Status = http.StatusInternalServerError
		if r.arm == guard.Canary {
			l.Harm += l.Blame(at)
		}
	}
	for _, adjust := range l.adjust {
		adjust(r)
	}
	now := l.origin.Add(at)
	ticket := l.guard.Begin(now, guard.Request{Arm: r.arm, Share: share, Randomised: true, Client: uint64(r.client)})
	if r.latency == 0 {
		ticket.End(now, r.result)
		return
	}
	end := at + min(r.latency, longest-time.Second)
	slot := &l.ending[int(end/guard.TickEvery)%len(l.ending)]
	*slot = append(*slot, openRequest{ticket, end, r.result})
}

// logNormal gives latencies a median of 50 ms and a σ of 0.5.
func logNormal(rng *rand.Rand) func(*request) {
	return func(r *request) { r.latency = time.Duration(50e6 * math.Exp(0.5*rng.NormFloat64())) }
}

// freezes stops each arm alone for 100 to 500 ms, about every 20 s.
func freezes(rng *rand.Rand) func(*request) {
	var from, until [2]time.Duration
	return func(r *request) {
		for until[r.arm] <= r.at {
			from[r.arm] = until[r.arm] + sim.Wait(rng, 1.0/20)
			until[r.arm] = from[r.arm] + 100*time.Millisecond + time.Duration(rng.Int64N(int64(400*time.Millisecond)))
		}
		if r.at+r.latency > from[r.arm] {
			r.latency += until[r.arm] - max(r.at, from[r.arm])
		}
	}
}

// slowCanary multiplies the latency of a share of the canary's requests.
func slowCanary(factor, share float64) model {
	return func(rng *rand.Rand) func(*request) {
		return func(r *request) {
			if r.arm == guard.Canary && rng.Float64() < share {
				r.latency = time.Duration(float64(r.latency) * factor)
			}
		}
	}
}

func always(adjust func(*request)) model { return func(*rand.Rand) func(*request) { return adjust } }

// baselineLags makes the baseline's failures take a while, and end in a given way.
func baselineLags(by time.Duration, result guard.Result) model {
	return always(func(r *request) {
		if r.arm == guard.Baseline && r.result.Status != http.StatusOK {
			r.latency, r.result = by, result
		}
	})
}

// brokenClient fails every request of the first client that reaches the canary.
func brokenClient(*rand.Rand) func(*request) {
	broken := 0
	return func(r *request) {
		if broken == 0 && r.arm == guard.Canary {
			broken = r.client
		}
		if r.client == broken {
			r.result.Status = http.StatusInternalServerError
		}
	}
}

// brokenTenth fails every request of one client in ten, on either arm.
var brokenTenth = always(func(r *request) {
	if r.client%10 == 0 {
		r.result.Status = http.StatusInternalServerError
	}
})
