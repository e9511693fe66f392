// Package gates_test checks the gates on live traffic, through the real gateway in this process.
package gates_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/internal/config"
	"sluice/internal/gate"
	"sluice/internal/gateway"
	gatewayadmin "sluice/internal/gateway/admin"
	"sluice/internal/gateway/api"
	"sluice/internal/timespan"
)

const (
	service  = "shop"
	patience = 2 * time.Minute
	// The load is open: a request that hangs does not hold up the next.
	gap     = 10 * time.Millisecond
	maxOpen = 1000
)

// arm is one version's only instance.
type arm struct {
	handler  atomic.Pointer[http.HandlerFunc]
	requests atomic.Int64
}

func (a *arm) become(h http.HandlerFunc) { a.handler.Store(&h) }

func (a *arm) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/healthz" {
		a.requests.Add(1)
		(*a.handler.Load())(w, r)
	}
}

func well(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func after(d time.Duration, then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(d):
			then(w, r)
		case <-r.Context().Done():
		}
	}
}

func oneIn(n int64, odd http.HandlerFunc) http.HandlerFunc {
	var count atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		if count.Add(1)%n == 0 {
			odd(w, r)
		} else {
			well(w, r)
		}
	}
}

type rig struct {
	t                *testing.T
	admin            *api.Client
	baseline, canary arm
}

// start runs a release at 20% under steady load, until every gate has passed once.
func start(t *testing.T) *rig {
	t.Helper()
	cfg := config.Default()
	cfg.DataDir = t.TempDir()
	g, err := gateway.Open(&cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, g.Close()) })
	serve := func(h http.Handler) string {
		server := httptest.NewServer(h)
		t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
		return server.URL
	}

	r := &rig{t: t, admin: &api.Client{URL: serve(gatewayadmin.Handler(g)), Token: cfg.GatewayToken().Read, HTTP: http.DefaultClient}}
	ctx := t.Context()
	require.NoError(t, r.admin.PutService(ctx, service, api.Service{Hosts: []string{"*"}, HealthPath: "/healthz", HealthTimeout: timespan.Duration(patience)}))
	_, err = r.admin.Arm(ctx, service, api.Guard{
		Release: "r1", Epoch: 1, Baseline: "v1", Canary: "v2", Gates: gate.Config{Warmup: new(timespan.Duration(time.Second))},
	})
	require.NoError(t, err)
	require.NoError(t, r.admin.SetWeights(ctx, []api.Weight{{Service: service, Version: "v1", Weight: 80}, {Service: service, Version: "v2", Weight: 20}}))
	for version, a := range map[string]*arm{"v1": &r.baseline, "v2": &r.canary} {
		a.become(well)
		require.NoError(t, r.admin.PutInstance(ctx, service, version, api.Instance{Version: version, URL: serve(a)}))
	}

	front := serve(g.Router.Handler(config.PublicListener))
	var load sync.WaitGroup
	load.Go(func() { send(ctx, front, &load) })
	t.Cleanup(load.Wait)
	r.await("every gate to pass", allPass)
	return r
}

func send(ctx context.Context, url string, load *sync.WaitGroup) {
	ctx, cancel := context.WithTimeout(ctx, 3*patience)
	defer cancel()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: maxOpen}}
	defer client.CloseIdleConnections()
	open := make(chan struct{}, maxOpen)
	for tick := time.Tick(gap); ctx.Err() == nil; <-tick {
		open <- struct{}{}
		load.Go(func() {
			defer func() { <-open }()
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
			if resp, err := client.Do(req); err == nil {
				_, _ = io.Copy(io.Discard, resp.Body)
				_ = resp.Body.Close()
			}
		})
	}
}

// await fails at once if the guard trips without meeting the condition.
func (r *rig) await(what string, met func(api.GuardStatus) bool) api.GuardStatus {
	r.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		s, err := r.admin.Guard(r.t.Context(), service, 0, 0)
		require.NoError(r.t, err)
		if met(s) {
			return s
		}
		require.True(r.t, s.State != api.Tripped && time.Now().Before(deadline), "waiting for %s: %+v, trip %+v", what, s, s.Trip)
	}
}

func (r *rig) awaitTrip(gatePattern string) api.GuardStatus {
	r.t.Helper()
	s := r.await("a trip", func(s api.GuardStatus) bool { return s.State == api.Tripped })
	require.Regexp(r.t, gatePattern, s.Trip.Gate)
	r.requireCanaryCutOff()
	return s
}

func (r *rig) requireCanaryCutOff() {
	r.t.Helper()
	baselineServes := func(n int64) {
		target := r.baseline.requests.Load() + n
		require.Eventually(r.t, func() bool { return r.baseline.requests.Load() >= target }, patience, gap)
	}
	baselineServes(30) // lets any request that was on its way arrive
	before := r.canary.requests.Load()
	baselineServes(50)
	require.Equal(r.t, before, r.canary.requests.Load())
}

// endure keeps a fault going for longer than a trip would take, and then sees the release recover.
func (r *rig) endure(baseline, canary http.HandlerFunc) {
	r.t.Helper()
	r.baseline.become(baseline)
	r.canary.become(canary)
	end := time.Now().Add(4 * gate.Window)
	r.await("the fault to end", func(api.GuardStatus) bool { return time.Now().After(end) })
	r.baseline.become(well)
	r.canary.become(well)
	r.await("every gate to pass again", allPass)
}

func allPass(s api.GuardStatus) bool {
	return s.State == api.Watching && !slices.ContainsFunc(s.Gates, func(r gate.Report) bool { return r.Verdict != gate.Pass && !r.Thin })
}

func report(s api.GuardStatus, name string) gate.Report {
	return s.Gates[slices.IndexFunc(s.Gates, func(r gate.Report) bool { return r.Name == name })]
}
