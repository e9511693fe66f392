package gateway_test

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/internal/config"
	"sluice/internal/gateway"
	"sluice/internal/gateway/admin"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/proxy/socket"
	"sluice/internal/timespan"
)

const (
	patience = 45 * time.Second
	often    = timespan.Duration(20 * time.Millisecond)
)

// These names are public, so the tests spell them out.
const (
	variantHeader, outcomeHeader = "X-Sluice-Variant", "X-Sluice-Outcome"
	previewHeader, replayHeader  = "X-Sluice-Preview", "X-Sluice-Replay"
	mainFile, spareFile          = "gateway.db", "gateway.db.spare"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	_ = os.Unsetenv("SLUICE_GATEWAY_TOKEN")
	os.Exit(m.Run())
}

// rig is a gateway on loopback, with a service called shop that has every host.
type rig struct {
	*testing.T
	ctx     context.Context
	cfg     *config.Config
	gateway *gateway.Gateway
	admin   *api.Client
	url     string
	client  *http.Client
	stop    func()
}

func newRig(t *testing.T, spec api.Service, configure ...func(*config.Config)) *rig {
	t.Helper()
	r := &rig{T: t, ctx: t.Context(), cfg: new(config.Default()), client: newClient(t, false)}
	r.cfg.DataDir = t.TempDir()
	for _, change := range configure {
		change(r.cfg)
	}
	r.start()
	t.Cleanup(func() { r.stop() })
	if spec.Hosts == nil {
		spec.Hosts = []string{"*"}
	}
	r.ok(r.admin.PutService(r.ctx, "shop", spec))
	return r
}

func (r *rig) ok(err error) {
	r.Helper()
	require.NoError(r, err)
}

func (r *rig) start() {
	r.Helper()
	g, err := gateway.Open(r.cfg)
	r.ok(err)
	adminServer, traffic := httptest.NewServer(admin.Handler(g)), serve(g.Router.Handler(config.PublicListener))
	r.gateway, r.url = g, traffic.URL
	r.admin = &api.Client{URL: adminServer.URL, Token: r.cfg.GatewayToken().Read, HTTP: adminServer.Client()}
	r.stop = func() {
		traffic.CloseClientConnections()
		traffic.Close()
		adminServer.Close()
		r.ok(g.Close())
	}
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

// serve speaks HTTP/1.1 and h2c.
func serve(handler http.Handler) *httptest.Server {
	s := unstarted(handler)
	s.Listener = socket.Listener{Listener: s.Listener}
	s.Start()
	return s
}

func unstarted(handler http.Handler) *httptest.Server {
	s := httptest.NewUnstartedServer(handler)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetHTTP2(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	return s
}

func newClient(t *testing.T, h2c bool) *http.Client {
	transport := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true, MaxIdleConnsPerHost: 64, ExpectContinueTimeout: patience}
	transport.Protocols.SetHTTP1(!h2c)
	transport.Protocols.SetUnencryptedHTTP2(h2c)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// app is an instance. Unless it is given a handler, it answers with its status and its id.
type app struct {
	*httptest.Server
	status, health, requests atomic.Int64
}

func newApp(t *testing.T, id string, handler http.HandlerFunc) *app {
	a := &app{}
	a.status.Store(http.StatusOK)
	a.health.Store(http.StatusOK)
	a.Server = unstarted(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" {
			w.WriteHeader(int(a.health.Load()))
			return
		}
		if a.requests.Add(1); handler != nil {
			handler(w, r)
			return
		}
		w.Header().Set("Variant", r.Header.Get(variantHeader))
		w.WriteHeader(int(a.status.Load()))
		_, _ = io.WriteString(w, id)
	}))
	t.Cleanup(a.kill)
	return a
}

func (a *app) kill() {
	a.CloseClientConnections()
	a.Close()
}

// listenAt starts the app on a chosen address.
func (a *app) listenAt(t *testing.T, address string) *app {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.NoError(t, err)
	require.NoError(t, a.Listener.Close())
	a.Listener = listener
	a.Start()
	return a
}

// add starts an instance of shop, and waits until it is healthy.
func (r *rig) add(id, version string, handler http.HandlerFunc) *app {
	r.Helper()
	a := newApp(r.T, id, handler)
	a.Start()
	r.register(id, api.Instance{Version: version, URL: a.URL})
	return a
}

func (r *rig) register(id string, in api.Instance) {
	r.Helper()
	r.ok(r.admin.PutInstance(r.ctx, "shop", id, in))
	r.awaitHealth(id, api.Healthy)
}

func (r *rig) await(what string, condition func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		require.True(r, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func (r *rig) instance(id string) api.InstanceStatus {
	r.Helper()
	status, err := r.admin.Service(r.ctx, "shop")
	r.ok(err)
	for _, in := range status.Instances {
		if in.ID == id {
			return in
		}
	}
	return api.InstanceStatus{}
}

func (r *rig) awaitHealth(id string, health api.Health) {
	r.Helper()
	r.await(id+" is "+string(health), func() bool { return r.instance(id).Health == health })
}

// settle waits for the accounting, which may end just after the client has its response.
func (r *rig) settle() {
	r.Helper()
	r.await("no request is open", func() bool {
		return !strings.ContainsFunc(strings.Join(r.series("sluice_requests_in_flight"), ""), func(c rune) bool { return c != '0' })
	})
}

func versionWeights(v1, v2 int) []api.Weight {
	return []api.Weight{{Service: "shop", Version: "v1", Weight: v1}, {Service: "shop", Version: "v2", Weight: v2}}
}

func (r *rig) split(v1, v2 int) {
	r.Helper()
	r.ok(r.admin.SetWeights(r.ctx, versionWeights(v1, v2)))
}

// weights returns the effective weights by instance.
func (r *rig) weights() map[string]int {
	r.Helper()
	reply, err := r.admin.Weights(r.ctx, "shop")
	r.ok(err)
	weights := map[string]int{}
	for _, w := range reply.EffectiveWeights {
		weights[w.InstanceID] = w.EffectiveWeight
	}
	return weights
}

// arm guards v2 against v1, in epoch 1 unless told otherwise.
func (r *rig) arm(g api.Guard) api.GuardStatus {
	r.Helper()
	g.Release, g.Epoch, g.Baseline, g.Canary = cmp.Or(g.Release, "r1"), cmp.Or(g.Epoch, 1), "v1", cmp.Or(g.Canary, "v2")
	status, err := r.admin.Arm(r.ctx, "shop", g)
	r.ok(err)
	return status
}

// release has instance old at v1 and instance new at v2, under a guard.
func (r *rig) release(g api.Guard, v1, v2 int) (baseline, canary *app) {
	r.Helper()
	r.arm(g)
	r.split(v1, v2)
	return r.add("old", "v1", nil), r.add("new", "v2", nil)
}

func (r *rig) guard() api.GuardStatus {
	r.Helper()
	status, err := r.admin.Guard(r.ctx, "shop", 0, 0)
	r.ok(err)
	return status
}

func (r *rig) trip() {
	r.Helper()
	_, err := r.admin.Trip(r.ctx, "shop", api.Trip{})
	r.ok(err)
}

// answer is a response that has been read to its end.
type answer struct {
	status          int
	body            string
	header, trailer http.Header
}

func newRequest(t *testing.T, method, url string, body io.Reader, headers ...string) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return req
}

func fetch(client *http.Client, req *http.Request) (answer, error) {
	resp, err := client.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, string(body), resp.Header, resp.Trailer}, err
}

func (r *rig) send(method, url, body string, headers ...string) answer {
	r.Helper()
	a, err := fetch(r.client, newRequest(r.T, method, url, strings.NewReader(body), headers...))
	r.ok(err)
	return a
}

func (r *rig) get(headers ...string) answer {
	r.Helper()
	return r.send(http.MethodGet, r.url, "", headers...)
}

func (r *rig) post() answer {
	r.Helper()
	return r.send(http.MethodPost, r.url, "order")
}

// tally counts the bodies of n responses.
func (r *rig) tally(n int, headers ...string) map[string]int {
	r.Helper()
	counts := map[string]int{}
	for range n {
		counts[r.get(headers...).body]++
	}
	return counts
}

// call sends raw JSON to the admin API.
func (r *rig) call(method, path, body string, headers ...string) answer {
	r.Helper()
	token, err := r.admin.Token()
	r.ok(err)
	return r.send(method, r.admin.URL+api.Prefix+path, body, append(headers, "Authorization", "Bearer "+token)...)
}

// series returns the values of the samples whose lines hold all the parts.
func (r *rig) series(name string, parts ...string) (values []string) {
	r.Helper()
	text, err := r.admin.Metrics(r.ctx, "")
	r.ok(err)
lines:
	for line := range strings.Lines(text) {
		for _, part := range parts {
			if !strings.Contains(line, part) {
				continue lines
			}
		}
		if strings.HasPrefix(line, name+"{") {
			values = append(values, strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]))
		}
	}
	return values
}

func (r *rig) errors() []string {
	r.Helper()
	r.settle()
	return r.series("sluice_request_errors_total")
}

// dial opens a plain connection to the traffic listener.
func (r *rig) dial() net.Conn {
	r.Helper()
	conn, err := new(net.Dialer).DialContext(r.ctx, "tcp", strings.TrimPrefix(r.url, "http://"))
	r.ok(err)
	r.ok(conn.SetDeadline(time.Now().Add(patience)))
	r.Cleanup(func() { _ = conn.Close() })
	return conn
}

func refusedWith(t *testing.T, code api.Code, err error) {
	t.Helper()
	require.True(t, api.Is(err, code), "want %s, got %v", code, err)
}
