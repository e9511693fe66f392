package shop

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"time"
)

// Products is how many the shop sells.
const Products = 2000

const traceback = `%s ERROR could not price the basket of customer %d
Traceback (most recent call last):
  File "/app/shop/views.py", line 88, in basket
    discount = offers.best(customer)
  File "/app/shop/offers.py", line 41, in best
    return TIERS[customer.tier]
KeyError: 'tier-%d'
`

// endpoint is how one route of the API behaves when nothing is wrong.
type endpoint struct {
	pattern string
	latency time.Duration
	// The faults that make it fail, slow and empty.
	broken, slow, empty Trait
}

func (s *shop) addAPI(mux *http.ServeMux) {
	const none = Trait("-")
	for _, e := range []endpoint{
		{"GET /api/products", 12 * time.Millisecond, none, none, none},
		{"GET /api/products/{product}", 8 * time.Millisecond, none, none, none},
		{"GET /api/carts/{id}", 15 * time.Millisecond, none, none, EmptyCarts},
		{"GET /api/reports", time.Second, none, none, none},
		{"GET /api/invoices/{id}", 40 * time.Millisecond, BrokenInvoices, SlowInvoices, none},
		{"POST /api/refunds", 40 * time.Millisecond, BrokenRefunds, none, none},
	} {
		mux.HandleFunc(e.pattern, func(w http.ResponseWriter, r *http.Request) { s.answer(w, r, e) })
	}
}

func (s *shop) answer(w http.ResponseWriter, r *http.Request, e endpoint) {
	latency, overloaded := s.admit(r.PathValue("product"), e.latency)
	switch {
	case s.has(e.slow):
		latency = 1200 * time.Millisecond
		w.Header().Set(DelayedHeader, "1")
	case overloaded:
		latency += time.Second
		w.Header().Set(DelayedHeader, "1")
	}
	s.compute()
	time.Sleep(latency)

	now := time.Now().Format(time.DateTime)
	if s.has(Tracebacks) && chance(0.03) {
		fmt.Fprintf(s.log, traceback, now, rand.N(100000), rand.N(9))
	}
	switch {
	case s.has(Flaky) && chance(0.01):
		fmt.Fprintf(s.log, "%s ERROR the stock service timed out after %d ms\n", now, 200+rand.N(50))
		w.Header().Set(FlakyHeader, "1")
		http.Error(w, "the stock service timed out", http.StatusInternalServerError)
	case s.has(e.broken):
		fmt.Fprintf(s.log, "%s ERROR %s failed: no such column: currency\n", now, r.URL.Path)
		http.Error(w, "no such column: currency", http.StatusInternalServerError)
	case overloaded && chance(0.05):
		http.Error(w, "the pool is exhausted", http.StatusServiceUnavailable)
	default:
		fmt.Fprintf(s.log, "%s INFO %s %s 200 in %d ms\n", now, r.Method, r.URL.Path, latency.Milliseconds())
		w.Header().Set("Content-Type", "application/json")
		if s.has(NoPrices) {
			fmt.Fprintf(w, `{"id": %d, "name": "teapot", "tags": ["china"]}`, rand.N(Products))
		} else if !s.has(e.empty) {
			fmt.Fprintf(w, `{"id": %d, "name": "teapot", "price": %.2f, "tags": ["china"]}`, rand.N(Products), 100*rand.Float64())
		}
	}
}

// admit changes the process's state for one request, and returns how long that request takes.
func (s *shop) admit(product string, usual time.Duration) (latency time.Duration, overloaded bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.served++
	spread := 0.25
	if usual >= time.Second {
		spread = 0.02
	}
	latency = time.Duration(float64(usual) * math.Exp(spread*rand.NormFloat64()))
	if s.has(Warming) {
		latency += time.Duration(float64(30*time.Millisecond) * math.Exp(-float64(s.served)/1500))
	}
	if s.has(Cached) && product != "" && !s.cache[product] {
		s.cache[product] = true
		latency += 80 * time.Millisecond
	}
	if s.has(Leaky) {
		s.leaked = append(s.leaked, bytes.Repeat([]byte{1}, 30<<10))
	}
	return latency, s.has(Overloaded) && s.arrivals.add(time.Now()) > 20
}

// age makes the process one that has served for days, as a baseline has.
func (s *shop) age() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.served += 1e6
	for product := range Products {
		s.cache[strconv.Itoa(product)] = true
	}
}

func (s *shop) compute() {
	rounds := 0
	switch {
	case s.has(Wasteful):
		rounds = 2_000_000
	case s.has(Busy):
		rounds = 250_000
	}
	state := uint64(1)
	for range rounds {
		state ^= state << 13
		state ^= state >> 7
		state ^= state << 17
	}
	runtime.KeepAlive(state)
}

// arrivals are the times of the last second's requests.
type arrivals []time.Time

func (a *arrivals) add(now time.Time) int {
	*a = slices.DeleteFunc(append(*a, now), func(at time.Time) bool { return now.Sub(at) > time.Second })
	return len(*a)
}

func chance(p float64) bool { return rand.Float64() < p }
