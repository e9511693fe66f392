package gateway_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/timespan"
)

var replaying = api.Service{Replay: &api.Replay{Exclude: []string{"/logout"}}}

// replayLog counts the replays that an app gets, by method and target.
type replayLog struct {
	mu   sync.Mutex
	seen map[string]int
}

func (l *replayLog) around(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(replayHeader) != "" {
			l.mu.Lock()
			l.seen = maps.Collect(maps.All(l.seen))
			l.seen[r.Method+" "+r.RequestURI]++
			l.mu.Unlock()
		}
		next(w, r)
	}
}

func (l *replayLog) all() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.seen
}

func orders(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/missing":
		w.WriteHeader(http.StatusNotFound)
	case "/login":
		w.Header().Set("Set-Cookie", "session=1")
	case "/events":
		w.Header().Set("Content-Type", "text/event-stream")
	}
	_, _ = fmt.Fprintf(w, `{"total":12,"at":%q}`, time.Now())
}

// beside starts a canary at weight 0.
func (r *rig) beside(g api.Guard, canary http.HandlerFunc) {
	r.Helper()
	r.arm(g)
	r.split(100, 0)
	r.add("new", "v2", canary)
}

func (r *rig) read(paths ...string) {
	r.Helper()
	for _, p := range paths {
		r.send(http.MethodGet, r.url+p, "", "Authorization", "Bearer hunter2", "If-None-Match", `"1"`)
	}
	r.settle()
}

func (r *rig) awaitRehearsal() api.GuardStatus {
	r.Helper()
	r.await("the rehearsal ends", func() bool { return r.guard().Replays != nil && r.guard().Replays.Rehearsed })
	return r.guard()
}

func (r *rig) gateReport(name string) gate.Report {
	for _, report := range r.guard().Gates {
		if report.Name == name {
			return report
		}
	}
	return gate.Report{}
}

func TestOnlySafeReadsAreReplayedAndNoneWithoutTheKey(t *testing.T) {
	t.Parallel()
	for _, spec := range []api.Service{replaying, {}} {
		r := newRig(t, spec)
		var old, canary replayLog
		r.add("old", "v1", old.around(orders))
		r.read("/orders/1?page=2", "/logout", "/LOGOUT/x", "/missing", "/login", "/events", "/app.js", "/orders/2?_method=DELETE")
		r.send(http.MethodHead, r.url+"/orders", "")
		r.send(http.MethodGet, r.url+"/search", "a body")
		r.send(http.MethodGet, r.url+"/socket", "", "Connection", "Upgrade", "Upgrade", "websocket")
		r.send(http.MethodGet, r.url+"/override", "", "X-HTTP-Method-Override", "DELETE")
		for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete, http.MethodOptions} {
			r.send(method, r.url+"/orders", "")
		}
		r.beside(api.Guard{}, canary.around(func(w http.ResponseWriter, req *http.Request) {
			assert.Equal(t, []string{"canary", ""}, []string{req.Header.Get(variantHeader), req.Header.Get("If-None-Match")})
			assert.True(t, req.Method == http.MethodHead || req.Header.Get("Authorization") == "Bearer hunter2")
			orders(w, req)
		}))
		if spec.Replay == nil {
			_, err := r.admin.Rehearse(r.ctx, "shop", 0)
			refusedWith(t, api.CodeNoReplay, err)
			time.Sleep(3 * replayLook)
			assert.Empty(t, canary.all())
			assert.Empty(t, old.all())
			continue
		}
		status := r.awaitRehearsal()
		for _, log := range []*replayLog{&old, &canary} {
			assert.Len(t, log.all(), 2)
			assert.Positive(t, log.all()["GET /orders/1?page=2"]*log.all()["HEAD /orders"])
		}
		assert.Equal(t, api.Watching, status.State)
		assert.Zero(t, status.CanaryTraffic.Requests, "a replay is no live request")
	}
}

func TestARehearsalStopsAFailureAndPausesForAField(t *testing.T) {
	t.Parallel()
	for want, odd := range map[string]http.HandlerFunc{
		"tripped: on GET /invoices/{id} the canary answers 500": func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
		},
		"suspended: on GET /invoices/{id} the canary lacks the field total": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"at":"noon"}`)
		},
	} {
		t.Run(want[:7], func(t *testing.T) {
			t.Parallel()
			r := newRig(t, replaying)
			r.add("old", "v1", orders)
			r.read("/invoices/4711", "/orders/1", "/orders/2")
			r.beside(api.Guard{}, func(w http.ResponseWriter, req *http.Request) {
				if strings.HasPrefix(req.URL.Path, "/invoices") {
					odd(w, req)
				} else {
					orders(w, req)
				}
			})
			r.await("a gate fails", func() bool { return r.guard().Trip != nil || r.gateReport(gate.ReplayResponses).Verdict == gate.Fail })
			r.restart()
			if status := r.guard(); status.Trip != nil {
				assert.Equal(t, want, "tripped: "+status.Trip.Reason)
				return
			}
			assert.Equal(t, want, fmt.Sprint(r.guard().State, ": ", r.gateReport(gate.ReplayResponses).Detail))
			_, err := r.admin.Resume(r.ctx, "shop", api.Resume{})
			r.ok(err)
			assert.Equal(t, api.Watching, r.arm(api.Guard{Sequence: 2}).State, "the next step does not pause for it again")
		})
	}
}

func TestOneFailedReadConvictsAndItsUserNeverSeesIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, replaying)
	r.add("old", "v1", orders)
	var live atomic.Int64
	r.beside(api.Guard{}, func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get(replayHeader) == "" {
			live.Add(1)
		}
		w.WriteHeader(http.StatusBadGateway)
	})
	r.awaitRehearsal()
	r.split(50, 50)
	for live.Load() == 0 {
		require.Equal(t, http.StatusOK, r.send(http.MethodGet, r.url+"/orders/1", "", "Sec-Fetch-Mode", "navigate").status)
	}
	r.await("it trips", func() bool { return r.guard().Trip != nil })
	assert.Equal(t, gate.ReplayErrors, r.guard().Trip.Gate)
	assert.EqualValues(t, 1, live.Load())
}

func TestReplaysMakeUpAQuietStepAndGiveWayToStrain(t *testing.T) {
	t.Parallel()
	r := newRig(t, replaying)
	var strained atomic.Bool
	var canary replayLog
	r.add("old", "v1", func(w http.ResponseWriter, req *http.Request) {
		if strained.Load() && req.Header.Get(replayHeader) == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		orders(w, req)
	})
	r.read("/orders/1", "/orders/2")
	terms := api.ReplayTerms{OnRequest: true, Requests: 10, Within: timespan.Duration(time.Millisecond)}
	r.beside(api.Guard{Replay: terms}, canary.around(orders))
	time.Sleep(3 * replayLook)
	assert.Empty(t, canary.all(), "the rehearsal waits to be asked for")
	r.split(999, 1)
	r.await("the step has its responses", func() bool { return r.guard().Replays != nil && r.guard().Replays.Served >= 10 })

	strained.Store(true)
	terms.Requests = 1e6
	r.arm(api.Guard{Replay: terms})
	r.await("replays give way", func() bool { return r.post().status > 0 && r.guard().Replays.Strained })
	before := r.guard().Replays.Served
	for began := time.Now(); time.Since(began) < time.Second/2; {
		r.post()
	}
	assert.Equal(t, before, r.guard().Replays.Served)
	r.await("they go on", func() bool { return r.guard().Replays.Served > before })
}

func TestTheSampleGoesWithTheKey(t *testing.T) {
	t.Parallel()
	r := newRig(t, replaying)
	r.add("old", "v1", orders)
	r.read("/orders/1")
	sampled := func() int {
		status, err := r.admin.Service(r.ctx, "shop")
		r.ok(err)
		return status.Sampled
	}
	r.await("it is sampled", func() bool { return sampled() == 1 })
	r.gateway.Router.TidySamples(time.Now(), r.gateway.Live(), false) // as happens once a second
	assert.Equal(t, http.StatusOK, r.call(http.MethodPut, "/services/shop", `{"hosts":["*"],"replay":false}`).status)
	r.await("it is dropped", func() bool { return sampled() == 0 })
}

// replayLook is how often the gateway looks for something to replay.
const replayLook = 200 * time.Millisecond
