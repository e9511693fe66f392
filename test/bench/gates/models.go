package main

import (
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gate/sim"
	"sluice/internal/gateway/guard"
)

// A model adjusts each request before it is sent. It is made afresh for each bake, since it may keep state.
type model func(*rand.Rand) func(*request)

// logNormal gives latencies a median of 50 ms and a σ of 0.5.
func logNormal(rng *rand.Rand) func(*request) {
	return func(r *request) { r.latency = time.Duration(50e6 * math.Exp(0.5*rng.NormFloat64())) }
}

// freezes stops each arm alone for 100 to 500 ms, about every 20 s.
func freezes(rng *rand.Rand) func(*request) {
	var from, until [guard.Control + 1]time.Duration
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
func baselineLags(by time.Duration, result gate.Result) model {
	return always(func(r *request) {
		if r.arm != guard.Canary && r.result.Status != http.StatusOK {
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
		if r.client == broken && broken != 0 {
			r.result.Status = http.StatusInternalServerError
		}
	}
}

// brokenTenth fails every request of one client in ten, on either arm.
var brokenTenth = always(func(r *request) {
	if r.client != 0 && r.client%10 == 0 {
		r.result.Status = http.StatusInternalServerError
	}
})

// unlikeClients makes each client's requests faster or slower on any instance, and one client's in twenty far slower.
func unlikeClients(rng *rand.Rand) func(*request) {
	factors := map[int]float64{}
	return func(r *request) {
		if factors[r.client] == 0 {
			factors[r.client] = math.Exp(0.3 * rng.NormFloat64())
			if rng.IntN(20) == 0 {
				factors[r.client] *= 8
			}
		}
		r.latency = time.Duration(float64(r.latency) * factors[r.client])
	}
}

// young applies to the canary and the control, with the number of requests that the instance has had.
func young(m func(*rand.Rand) func(r *request, served int)) model {
	return func(rng *rand.Rand) func(*request) {
		var served [guard.Control + 1]int
		adjust := [...]func(*request, int){guard.Canary: m(rng), guard.Control: m(rng)}
		return func(r *request) {
			if r.arm != guard.Baseline {
				adjust[r.arm](r, served[r.arm])
				served[r.arm]++
			}
		}
	}
}

// emptyCache costs 200 ms for the first use of each of 3,000 keys.
var emptyCache = young(func(rng *rand.Rand) func(*request, int) {
	var cached [3000]bool
	return func(r *request, _ int) {
		if key := rng.IntN(1 + rng.IntN(len(cached))); !cached[key] {
			cached[key] = true
			r.latency += 200 * time.Millisecond
		}
	}
})

// compiling starts five times slower, and speeds up over its first few thousand requests.
var compiling = young(func(*rand.Rand) func(*request, int) {
	return func(r *request, served int) {
		r.latency = time.Duration(float64(r.latency) * (1 + 4*math.Exp(-float64(served)/2000)))
	}
})

// lazyRoutes takes a second more for each route's first four requests, one for each worker, and then serves a placeholder once.
var lazyRoutes = young(func(*rand.Rand) func(*request, int) {
	loaded := map[int]int{}
	return func(r *request, _ int) {
		switch loaded[r.route]++; {
		case loaded[r.route] <= 4:
			r.latency += time.Second
		case loaded[r.route] == 5 && r.result.Status == http.StatusOK:
			r.result.Status = http.StatusAccepted
		}
	}
})

// warmingUp is three times slower for about two minutes, which differs by up to ten seconds between instances.
var warmingUp = young(func(rng *rand.Rand) func(*request, int) {
	until := 2*time.Minute + time.Duration(rng.Int64N(int64(10*time.Second)))
	return func(r *request, _ int) {
		if r.at < until {
			r.latency *= 3
		}
	}
})

// signedOut sends each client to sign in again, the first time that it meets a new process.
var signedOut = young(func(*rand.Rand) func(*request, int) {
	known := map[int]bool{}
	return func(r *request, _ int) {
		if r.client != 0 && !known[r.client] {
			known[r.client] = true
			r.result.Status = http.StatusUnauthorized
		}
	}
})

// unlikeRoutes gives each route its own speed, makes every seventh take a second, and has a third of them sometimes redirect or refuse.
func unlikeRoutes(rng *rand.Rand) func(*request) {
	return func(r *request) {
		r.latency = r.latency * time.Duration(1+r.route%4) / 2
		if r.route%7 == 3 {
			r.latency += time.Second
		}
		if r.route%3 == 1 && r.result.Status == http.StatusOK && rng.IntN(20) == 0 {
			r.result.Status = []int{http.StatusFound, http.StatusNotFound, http.StatusNoContent}[rng.IntN(3)]
		}
	}
}

// onRoute breaks one of the canary's routes, by its rank in popularity from 0.
func onRoute(rank int, spoil func(*request)) model {
	return always(func(r *request) {
		if r.arm == guard.Canary && r.route == rank {
			spoil(r)
			r.harmed = true
		}
	})
}

func fail(r *request)     { r.result.Status = http.StatusInternalServerError }
func slowDown(r *request) { r.latency += 1200 * time.Millisecond }
func empty(r *request)    { r.result.Empty = true }
