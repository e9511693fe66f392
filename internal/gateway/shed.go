package gateway

import (
	"net/http"
	"sync/atomic"
	"time"
)

// queueTime is how long a request waits for room. It does not wait at all if none has ended for that long.
const queueTime = 500 * time.Millisecond

// admission counts the open requests, and queues briefly those that do not fit.
type admission struct {
	open, waiting atomic.Int64
	// moved is when a request last ended while others were waiting, or the queue began, in Unix nanoseconds.
	moved atomic.Int64
	// turns passes the place of a request that has ended to the one that has waited longest. Those of a
	// service that holds most places wait for hogTurns, which never passes on one of the last.
	turns, hogTurns chan struct{}
}

// Admit keeps a listener's open requests within the gateway's capacity, and sheds the rest.
func (g *Gateway) Admit(listener string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		room := g.capacity.Load().Requests
		// The last places are kept from a service that has filled most of the others, so that it cannot starve the rest.
		shared, turns := room-room/16, g.admission.turns
		if g.admission.open.Load() >= shared && g.hogs(listener, r, room) {
			room, turns = shared, g.admission.hogTurns
		}
		if !g.admission.enter(r, room, turns) {
			g.shed(w)
			return
		}
		defer g.admission.leave(shared)
		next.ServeHTTP(w, r)
	})
}

func (g *Gateway) hogs(listener string, r *http.Request, room int64) bool {
	s, found := g.directory.Find(listener, r.Host, r.URL.Path)
	g.mu.RLock()
	alone := len(g.services) == 1
	g.mu.RUnlock()
	if !found || alone {
		return false
	}
	var open int64
	for _, t := range s.view.Load().targets {
		open += t.instance.inFlight.Load()
	}
	return open > room/2
}

func (a *admission) tryEnter(room int64) bool {
	if a.open.Add(1) <= room {
		return true
	}
	a.open.Add(-1)
	return false
}

func (a *admission) enter(r *http.Request, room int64, turns <-chan struct{}) bool {
	if a.tryEnter(room) {
		return true
	}
	waiting := a.waiting.Add(1)
	defer a.waiting.Add(-1)
	a.moved.CompareAndSwap(0, time.Now().UnixNano())
	if waiting > room || time.Since(time.Unix(0, a.moved.Load())) > queueTime {
		return false
	}
	select {
	case <-turns:
		return true
	case <-r.Context().Done():
		return false
	case <-time.After(queueTime):
		return a.tryEnter(room)
	}
}

func (a *admission) leave(shared int64) {
	if a.waiting.Load() > 0 {
		a.moved.Store(time.Now().UnixNano())
		if handOver(a.turns) || a.open.Load() <= shared && handOver(a.hogTurns) {
			return
		}
	} else if a.moved.Load() != 0 {
		a.moved.Store(0)
	}
	a.open.Add(-1)
}

func handOver(turns chan<- struct{}) bool {
	select {
	case turns <- struct{}{}:
		return true
	default:
		return false
	}
}

// shed turns away a request for which the gateway has no room, and frees its connection.
func (g *Gateway) shed(w http.ResponseWriter) {
	g.overloaded.Add(1)
	w.Header().Set("Retry-After", "1")
	w.Header().Set("Connection", "close")
	http.Error(w, "the gateway is overloaded: try again in a moment", http.StatusServiceUnavailable)
}
