// Package traffic carries clients' requests: it finds the service, chooses an instance, retries, and tells the
// guard. It also sends the replays. It reads each service through a View, and changes no stored state.
package traffic

import (
	"net/http"
	"sync/atomic"
	"time"

	"sluice/internal/gateway/admission"
	"sluice/internal/gateway/assets"
	"sluice/internal/gateway/proxy"
	"sluice/internal/gateway/routing"
)

// Router is what the requests of all services share.
type Router struct {
	Directory routing.Directory[*Service]
	// Services is how many there are.
	Services  atomic.Int64
	Front     atomic.Pointer[proxy.Front]
	Admission *admission.Queue
	AccessLog AccessLog
	Untrusted UntrustedPeers
	// Unrouted counts the requests that fit no service, and Overloaded those that were shed.
	Unrouted, Overloaded atomic.Int64

	assets assets.Store
	// replaying counts the services that have replay on.
	replaying atomic.Int64
}

// Handler serves the listener with that name. It sheds the requests for which the gateway has no room.
func (r *Router) Handler(listener string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !r.Admission.Enter(req.Context(), func() bool { return r.hogs(listener, req) }) {
			r.shed(w)
			return
		}
		defer r.Admission.Leave()
		c, _ := calls.Get().(*call)
		c.w, c.r, c.router, c.began = w, req, r, time.Now()
		defer c.finish()
		c.serve(listener)
	})
}

// hogs reports whether a request's service holds most of the places, so that it could starve the others.
func (r *Router) hogs(listener string, req *http.Request) bool {
	s, found := r.Directory.Find(listener, req.Host, req.URL.Path)
	if !found || r.Services.Load() == 1 {
		return false
	}
	var open int64
	for _, t := range s.View().Targets {
		open += t.Instance.InFlight.Load()
	}
	return open > r.Admission.Capacity().Requests/2
}

// shed turns a request away, and frees its connection.
func (r *Router) shed(w http.ResponseWriter) {
	r.Overloaded.Add(1)
	w.Header().Set("Retry-After", "1")
	w.Header().Set("Connection", "close")
	http.Error(w, "the gateway is overloaded: try again in a moment", http.StatusServiceUnavailable)
}
