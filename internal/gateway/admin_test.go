package gateway_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/gateway"
	"sluice/internal/gateway/admin"
	"sluice/internal/gateway/api"
	"sluice/internal/secret"
)

func TestWeightsAndTheirSources(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{}, func(c *config.Config) {
		c.Gateway.WeightOverrides = map[string]int{"shop/1.4.0": 30, "shop/1.4.0/b@host": 20}
	})
	r.add("a", "1.4.0", nil)
	r.add("b@host", "1.4.0", nil)
	assert.Equal(t, map[string]int{"a": 30, "b@host": 20}, r.weights())
	assert.Equal(t, http.StatusOK, r.call("POST", "/routing/weights", `{"service":"shop","version":"1.4.0","weight":0}`).status)
	assert.JSONEq(t, `{"maxWeight":1000,"effectiveWeights":[
		{"service":"shop","version":"1.4.0","instanceId":"a","effectiveWeight":0,"assignedWeight":0,"source":"versionOverride","health":"healthy"},
		{"service":"shop","version":"1.4.0","instanceId":"b@host","effectiveWeight":20,"assignedWeight":20,"source":"instanceOverride","health":"healthy"}]}`,
		r.call("GET", "/routing/weights", "").body)
	assert.Equal(t, map[string]int{"b@host": 20}, r.tally(20))
	assert.Equal(t, http.StatusOK, r.call("DELETE", "/routing/weights", `{"service":"shop","version":"1.4.0"}`).status)
	assert.Equal(t, map[string]int{"a": 30, "b@host": 20}, r.weights())
}

func TestBadInputIsRefusedClearlyAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.add("a", "v1", nil)
	state := func() string { return r.call("GET", "/services", "").body + r.call("GET", "/routing/weights", "").body }
	before := state()
	const good = `{"service":"shop","version":"v1","weight":1}`
	for _, c := range []struct {
		call, body string
		status     int
		says       string
	}{
		{"POST /routing/weights", `[` + good + `,{"service":"shop","version":"v2","weight":1001}]`, 400, "0 to 1000"},
		{"POST /routing/weights", `[` + good + `,{"service":"shoe","version":"v2","weight":1}]`, 404, "not-found"},
		{"POST /routing/weights", `{"service":"shop","version":"v1","weight":-1}`, 400, "out of range"},
		{"POST /routing/weights", `{"service":"shop","version":"v1"}`, 400, "weight is missing"},
		{"POST /routing/weights", `{"service":"shop","version":"v1","weight":0.5}`, 400, "0.5"},
		{"POST /routing/weights", `{"service":"shop","version":"v1","instance":"a","weight":0}`, 400, "unknown field"},
		{"POST /routing/weights", good + good, 400, "more after"},
		{"POST /routing/weights", ``, 400, "empty"},
		{"POST /routing/weights", strings.Repeat(" ", 1<<20) + good, 413, "1 MiB"},
		{"PUT /services/shop", `{}`, 400, "hosts is missing"},
		{"PUT /services/shop", `{"hosts":["http://shop"]}`, 400, "leave out the scheme"},
		{"PUT /services/shop", `{"hosts":["*"],"paths":["/a/*"]}`, 400, "plain prefix"},
		{"PUT /services/shop", `{"hosts":["*"],"listeners":["private"]}`, 400, "no listener"},
		{"PUT /services/shop", `{"hosts":["*"],"healthPath":"healthz"}`, 400, "such as /healthz"},
		{"PUT /services/two%0Alines", `{"hosts":["b"]}`, 400, "not valid"},
		{"PUT /services/" + strings.Repeat("n", 5000), `{"hosts":["b"]}`, 400, "not valid"},
		{"PUT /services/shop/instances/a", `{"version":"v1\r\nX: y","url":"http://127.0.0.1:1"}`, 400, "not valid"},
		{"PUT /services/shop/instances/a", `{"version":"v1","url":"127.0.0.1:1"}`, 400, "http://HOST:PORT"},
		{"PUT /services/shop/instances/a", `{"version":"v1","url":"http://127.0.0.1:1","ttl":"5"}`, 400, "not a duration"},
		{"POST /services/shop/instances/a/drain?timeout=soon", ``, 400, "not a duration"},
		{"POST /services/shop/instances/b/drain", ``, 404, "not-found"},
		{"PUT /services/shop/guard", `{"release":"r1","epoch":1,"baseline":"v1","canary":"v1"}`, 400, "two versions"},
		{"POST /services/shop/guard/trip", ``, 404, "not-found"},
		{"GET /services/shoe", ``, 404, "not-found"},
		{"DELETE /services/shoe", ``, 200, ""},
		{"DELETE /services/shoe/instances/a", ``, 200, ""},
		{"DELETE /routing/weights", `{"service":"shoe","version":"v1"}`, 200, ""},
	} {
		method, path, _ := strings.Cut(c.call, " ")
		a := r.call(method, path, c.body)
		assert.Equal(t, c.status, a.status, "%.80s %.80s", c.call, c.body)
		assert.Contains(t, a.body, c.says)
		assert.Less(t, len(a.body), 500)
	}
	assert.Equal(t, before, state())
}

func TestTokens(t *testing.T) {
	t.Parallel()
	token := func(name string, services []string, scopes ...auth.Scope) auth.Token {
		file := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(file, []byte(name), 0o600))
		return auth.Token{Name: name, Secret: secret.Ref{File: file}, Scopes: scopes, Services: services}
	}
	r := newRig(t, api.Service{}, func(c *config.Config) {
		c.Tokens = []auth.Token{
			token("reader", nil, auth.RouterRead), token("writer", nil, auth.RouterWrite), token("pipeline", nil, auth.Start),
			token("blogger", []string{"blog"}, auth.RouterRead, auth.RouterWrite),
		}
	})
	r.release(api.Guard{}, 90, 10)
	as := func(token, call, body string) answer {
		method, path, _ := strings.Cut(call, " ")
		return r.send(method, r.admin.URL+api.Prefix+path, body, "Authorization", "Bearer "+token)
	}
	const weight = `{"service":"shop","version":"v1","weight":1}`
	for _, call := range []string{
		"GET /services/shop", "GET /services/shop/guard", "GET /routing/weights?service=shop", "PUT /services/shop", "DELETE /services/shop",
		"PUT /services/shop/instances/a", "DELETE /services/shop/instances/a", "POST /services/shop/instances/a/drain", "DELETE /services/shop/instances/a/drain",
		"POST /routing/weights", "POST /routing/weights?service=blog", "DELETE /routing/weights", "PUT /services/shop/guard",
		"POST /services/shop/guard/trip", "POST /services/shop/guard/renew", "POST /services/shop/guard/resume", "POST /services/shop/guard/commit",
	} {
		wrongScope := "reader"
		if strings.HasPrefix(call, "GET") {
			wrongScope = "writer"
		}
		for token, status := range map[string]int{"": 401, "wrong": 401, "pipeline": 401, wrongScope: 403, "blogger": 403} {
			assert.Equal(t, status, as(token, call, weight).status, "%s as %q", call, token)
		}
	}
	assert.Equal(t, http.StatusUnauthorized, as("", "GET /nothing", "").status)
	assert.NotContains(t, as("blogger", "GET /services", "").body+as("blogger", "GET /routing/weights", "").body, "shop")
	assert.Equal(t, http.StatusNotFound, as("blogger", "POST /routing/explain", `{"host":"any"}`).status)
	assert.Equal(t, http.StatusForbidden, r.call("POST", "/services/shop/guard/trip", "", "Origin", "https://other.test").status)
	assert.Equal(t, http.StatusOK, r.send("GET", r.admin.URL+"/healthz", "").status)
	assert.Equal(t, http.StatusOK, r.send("GET", r.admin.URL+"/metrics", "").status)
	assert.Equal(t, map[string]int{"old": 90, "new": 10}, r.weights())

	assert.Equal(t, http.StatusOK, as("writer", "POST /routing/weights", weight).status)
	r.cfg.Tokens = []auth.Token{token("successor", nil, auth.RouterWrite)}
	r.ok(r.gateway.Reload(r.cfg))
	assert.Equal(t, http.StatusUnauthorized, as("writer", "POST /routing/weights", weight).status)
	assert.Equal(t, http.StatusOK, as("successor", "POST /routing/weights", weight).status)

	for _, name := range []string{"gateway.token", mainFile} {
		info, err := os.Stat(filepath.Join(r.cfg.DataDir, name))
		r.ok(err)
		assert.Equal(t, os.FileMode(0o600), info.Mode())
	}
}

func TestStaticServicesFollowTheFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{Hosts: []string{"shop"}})
	define := func(host string, ids ...string) error {
		static := config.StaticService{Routing: api.Service{Hosts: []string{host}, HealthPath: "/healthz"}, Instances: map[string]api.Instance{}}
		for _, id := range ids {
			static.Instances[id] = api.Instance{Version: "v1", URL: newApp(t, id, nil).listenAt(t, "127.0.0.1:0").URL}
		}
		r.cfg.Gateway.Services = map[string]config.StaticService{"blog": static}
		return r.gateway.Reload(r.cfg)
	}
	for _, id := range []string{"first", "second"} {
		r.ok(define("blog", id))
		r.await(id+" serves", func() bool { return r.get("Host", "blog").body == id })
		assert.Equal(t, map[string]int{id: 10}, r.tally(10, "Host", "blog"))
	}
	refusedWith(t, api.CodeStatic, r.admin.DeleteService(r.ctx, "blog"))
	refusedWith(t, api.CodeStatic, r.admin.DeleteInstance(r.ctx, "blog", "second"))
	refusedWith(t, api.CodeTaken, define("shop", "third"))
	assert.Equal(t, "second", r.get("Host", "blog").body)

	r.cfg.Gateway.Services = nil
	r.restart()
	assert.Equal(t, http.StatusNotFound, r.get("Host", "blog").status)
}

// Instances are left out, so that the fuzzer cannot make the gateway dial anything.
func FuzzAdminBodies(f *testing.F) {
	calls := []string{
		"PUT /services/shop", "POST /routing/weights", "DELETE /routing/weights", "POST /routing/explain",
		"PUT /services/shop/guard", "POST /services/shop/guard/trip", "POST /services/shop/guard/commit",
	}
	for i, body := range []string{
		`{"hosts":["*.a"],"paths":["/b"],"affinity":{"header":"X"},"pingTolerance":"1ms"}`, `[{"service":"shop","version":"v1","weight":1,"epoch":1}]`, `null`,
		`{"host":"x.a","path":"/b?c","headers":{"Accept":"*"}}`,
		`{"release":"r","epoch":1,"baseline":"a","canary":"b","gates":{"outcomes":[{"outcome":"x","count":1}]}}`, `{"reason":"x"}`, `{"epoch":1}`,
	} {
		f.Add(uint8(i), body)
	}
	cfg := config.Default()
	cfg.DataDir = f.TempDir()
	g, err := gateway.Open(&cfg)
	require.NoError(f, err)
	f.Cleanup(func() { assert.NoError(f, g.Close()) })
	token, err := cfg.GatewayToken().Read()
	require.NoError(f, err)
	handler := admin.Handler(g)
	f.Fuzz(func(t *testing.T, which uint8, body string) {
		method, path, _ := strings.Cut(calls[int(which)%len(calls)], " ")
		req, reply := httptest.NewRequestWithContext(t.Context(), method, api.Prefix+path, strings.NewReader(body)), httptest.NewRecorder()
		req.Header.Set("Authorization", "Bearer "+token)
		handler.ServeHTTP(reply, req)
		require.Less(t, reply.Code, http.StatusInternalServerError)
		require.True(t, json.Valid(reply.Body.Bytes()))
	})
}
