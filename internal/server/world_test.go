package server_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/fleet"
	"sluice/internal/gateway"
	"sluice/internal/gateway/admin"
	router "sluice/internal/gateway/api"
	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/server"
	"sluice/internal/server/api"
)

// workflows stands in for Temporal, so that a test can take it down and see what it was told.
// The suites under test/ run the same calls against the real server.
type workflows struct {
	mu      sync.Mutex
	down    bool
	runs    map[string]string
	signals []string
}

var errDown = errors.New("no Temporal")

func (w *workflows) Start(_ context.Context, req release.Request) (string, bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.down {
		return "", false, errDown
	}
	runID, attached := w.runs[req.WorkflowID()]
	if !attached {
		runID = rand.Text()
		w.runs[req.WorkflowID()] = runID
	}
	return runID, attached, nil
}

func (w *workflows) Signal(_ context.Context, _, _ string, signal release.Signal, c release.Command) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.down {
		return errDown
	}
	w.signals = append(w.signals, fmt.Sprintf("%s by %s", signal, c.Actor))
	return nil
}

func (w *workflows) with(use func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	use()
}

func (w *workflows) heard() (signals []string) {
	w.with(func() { signals = w.signals })
	return signals
}

// world is a server with a real ledger and a real gateway. Each token's name is its secret.
type world struct {
	t        testing.TB
	options  server.Options
	url      string
	ledger   *ledger.Ledger
	temporal *workflows
	admin    *httptest.Server
	gateway  *router.Client
}

func token(name string, scope auth.Scope, services ...string) auth.Token {
	return auth.Token{Name: name, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(name))), Scopes: []auth.Scope{scope}, Services: services}
}

func newWorld(t testing.TB) *world {
	cfg := config.Default()
	cfg.DataDir = t.TempDir()
	g, err := gateway.Open(&cfg)
	require.NoError(t, err)
	w := &world{t: t, admin: httptest.NewServer(admin.Handler(g)), temporal: &workflows{runs: map[string]string{}}}
	t.Cleanup(func() { w.admin.Close(); _ = g.Close() })
	w.gateway = &router.Client{URL: w.admin.URL, Token: cfg.GatewayToken().Read, HTTP: w.admin.Client()}
	gateways, err := fleet.New([]config.Endpoint{{URL: w.admin.URL, Token: cfg.GatewayToken()}})
	require.NoError(t, err)

	w.ledger, err = ledger.OpenSQLite(t.Context(), filepath.Join(cfg.DataDir, "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = w.ledger.Close() })
	tokens, err := auth.NewStore([]auth.Token{
		token("operator", auth.Operate), token("pipeline", auth.Start), token("reader", auth.Read),
		token("alerts", auth.Alerts), token("cart-only", auth.Operate, "cart"),
	})
	require.NoError(t, err)
	served := cfg
	served.Services = map[string]config.Service{"checkout": {}, "cart": {}}
	w.options = server.Options{
		BlocksChanged: func(string) {},
		Config:        func() *config.Config { return &served }, Tokens: tokens, Ledger: w.ledger, Fleet: gateways, Temporal: w.temporal,
		CanaryLog:  func(context.Context, string, string) (string, error) { return "", nil },
		TemporalUI: func(w http.ResponseWriter, _ *http.Request, p auth.Principal) { _, _ = io.WriteString(w, p.Name) },
	}
	w.url = w.replica()
	return w
}

func (w *world) replica() (url string) {
	s := httptest.NewServer(server.New(w.options))
	w.t.Cleanup(s.Close)
	return s.URL
}

func (w *world) as(token string) *api.Client { return &api.Client{URL: w.url, Token: token} }

type reply struct {
	status int
	header http.Header
	body   string
}

// send makes one request, such as "GET /healthz", and follows no redirect.
func (w *world) send(route, body string, header http.Header) reply {
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(w.t.Context(), method, w.url+path, strings.NewReader(body))
	require.NoError(w.t, err)
	if header != nil {
		req.Header, req.Host = header, header.Get("Host")
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	require.NoError(w.t, err)
	defer resp.Body.Close()
	received, err := io.ReadAll(resp.Body)
	require.NoError(w.t, err)
	return reply{resp.StatusCode, resp.Header, string(received)}
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

var checkoutV2 = release.Request{Service: "checkout", Image: "shop/checkout:v2"}

// baking brings a release of checkout to 10%, as its workflow would.
func (w *world) baking() release.Release {
	ctx := w.t.Context()
	started, err := w.as("pipeline").Start(ctx, checkoutV2)
	require.NoError(w.t, err)
	r := started.Release
	_, err = w.ledger.Acquire(ctx, r)
	require.NoError(w.t, err)
	r.Baseline = release.Version{Name: "v1", ImageID: "sha256:1", Env: map[string]string{"PROMPT_VERSION": "p6"}}
	r.Canary = release.Version{Name: "v2", ImageID: "sha256:2", Env: map[string]string{"PROMPT_VERSION": "p7"}}
	require.NoError(w.t, w.ledger.Resolve(ctx, r.ID, r.Status))

	app := httptest.NewServer(http.NotFoundHandler())
	w.t.Cleanup(app.Close)
	require.NoError(w.t, w.gateway.PutService(ctx, "checkout", router.Service{Hosts: []string{"*"}}))
	for _, version := range []string{"v1", "v2"} {
		require.NoError(w.t, w.gateway.PutInstance(ctx, "checkout", version, router.Instance{Version: version, URL: app.URL}))
	}
	require.Eventually(w.t, func() bool {
		unready, err := w.options.Fleet.Unready(ctx, "checkout", []string{"v1", "v2"})
		return err == nil && unready == ""
	}, time.Minute, 5*time.Millisecond)
	require.NoError(w.t, w.options.Fleet.SetSplit(ctx, fleet.Split{
		Service: "checkout", Guard: router.Guard{Release: r.ID, Epoch: 1, Baseline: "v1", Canary: "v2"}, Percent: 10, Baselines: 1, Canaries: 1,
	}))
	require.NoError(w.t, w.ledger.Record(ctx, r, ledger.Entry{
		Once: "traffic", Phase: release.Baking, Step: 1, Event: release.Event{Kind: release.EventTraffic, Message: "10%", Percent: 10},
	}))
	return r
}

func (w *world) guard() router.GuardStatus {
	guard, err := w.gateway.Guard(w.t.Context(), "checkout", 0, 0)
	require.NoError(w.t, err)
	return guard
}
