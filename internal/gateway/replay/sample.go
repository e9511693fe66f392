package replay

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/gateway/proxy"
	"sluice/internal/gateway/route"
)

const (
	// MaxRequest is the largest request that is kept, in bytes.
	MaxRequest = 16 << 10
	// MaxAge lets a release on Monday morning use Friday's requests.
	MaxAge = 72 * time.Hour
	// perRoute bounds a route's part, so that a busy one leaves room for the rare.
	perRoute = 32
	// A route's first requests are all looked at, and after those one each refreshEvery.
	firstOffers  = 4 * perRoute
	refreshEvery = 2 * time.Second
)

// Request is a read that succeeded.
type Request struct {
	proxy.Recording
	// Route is the name of its route, and Pin the version that it asked for, if any.
	Route, Pin string
	// Hashed is set if its path is that of a file whose name holds a hash.
	Hashed bool
	At     time.Time
	// Took is how long the answer took.
	Took time.Duration
}

// Sample is a bounded set of recent requests for each of a service's routes. The zero value is empty.
type Sample struct {
	// due holds, by a route's slot, the Unix second before which it needs no further request.
	due [1024]atomic.Uint32

	mu     sync.Mutex
	routes map[string]*bucket
	bytes  int
}

// bucket holds one route's requests, the oldest first.
type bucket struct {
	requests []*Request
	offers   int
}

func (s *Sample) dueOf(r *route.Route) *atomic.Uint32 { return &s.due[r.Slot%len(s.due)] }

// Wants reports whether a request on the route is worth recording. It takes no lock.
func (s *Sample) Wants(r *route.Route, now time.Time) bool {
	return uint32(now.Unix()) >= s.dueOf(r).Load()
}

// Add keeps a request in place of an older one like it, and then trims the sample to a number of bytes.
func (s *Sample) Add(on *route.Route, r *Request, budget int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.routes == nil {
		s.routes = map[string]*bucket{}
	}
	b := cmp.Or(s.routes[r.Route], &bucket{})
	b.offers++
	if b.offers >= firstOffers {
		s.dueOf(on).Store(uint32(r.At.Add(refreshEvery).Unix()))
	}
	if r.Size() > MaxRequest {
		return
	}
	s.drop(b, func(old *Request) bool {
		return old.Same(r.Recording) || len(b.requests) == perRoute && old == b.requests[0]
	})
	s.routes[r.Route], b.requests = b, append(b.requests, r)
	s.bytes += r.Size()
	s.trim(budget)
}

func (s *Sample) drop(b *bucket, unwanted func(*Request) bool) {
	var kept []*Request
	for _, r := range b.requests {
		if unwanted(r) {
			s.bytes -= r.Size()
		} else {
			kept = append(kept, r)
		}
	}
	b.requests = kept
}

// trim takes from the route that has most, and from the stalest of those.
func (s *Sample) trim(budget int) {
	for s.bytes > budget {
		var fullest *bucket
		for _, b := range s.routes {
			if fullest == nil || cmp.Or(len(b.requests)-len(fullest.requests), fullest.requests[0].At.Compare(b.requests[0].At)) > 0 {
				fullest = b
			}
		}
		oldest := fullest.requests[0]
		s.drop(fullest, func(r *Request) bool { return r == oldest })
		if len(fullest.requests) == 0 {
			delete(s.routes, oldest.Route)
		}
	}
}

// Forget drops some requests, and trims the rest to a number of bytes.
func (s *Sample) Forget(unwanted func(*Request) bool, budget int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.routes, func(_ string, b *bucket) bool {
		s.drop(b, unwanted)
		return len(b.requests) == 0
	})
	s.trim(budget)
}

// Rounds lists the requests by turns: the newest of every route, then the next newest of each, and so on.
func (s *Sample) Rounds() (rounds [][]*Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.routes)) {
		requests := s.routes[name].requests
		for turn := range requests {
			if turn == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[turn] = append(rounds[turn], requests[len(requests)-1-turn])
		}
	}
	return rounds
}

// Size counts the requests and their routes.
func (s *Sample) Size() (requests, routes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.routes {
		requests += len(b.requests)
	}
	return requests, len(s.routes)
}
