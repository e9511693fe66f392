package server_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/auth"
	"sluice/internal/release"
)

func TestEachRouteNeedsItsScope(t *testing.T) {
	w := newWorld(t)
	readers := []string{"reader", "pipeline", "operator"}
	starters, operators := readers[1:], readers[2:]
	routes := map[string][]string{
		"POST /api/v1/releases": starters, "POST /api/v1/dry-run": starters, "POST /api/v1/alerts": {"alerts"},
		"POST /api/v1/services/checkout/block": operators, "POST /api/v1/services/checkout/unblock": operators,
		"GET /api/v1/releases/checkout/preview": operators, "POST /api/v1/logins": readers, "GET /api/v1/doctor": nil,
	}
	for _, signal := range release.Signals() {
		routes["POST /api/v1/releases/checkout/"+string(signal)] = operators
	}
	for _, path := range []string{"releases", "releases/checkout", "releases/checkout/page", "services", "services/checkout", "blocks", "review", "page"} {
		routes["GET /api/v1/"+path] = readers
	}
	for _, path := range []string{"", "services/checkout", "releases/checkout", "temporal/"} {
		routes["GET /ui/"+path] = readers
	}
	for route, allowed := range routes {
		for _, header := range []http.Header{nil, bearer(""), bearer("wrong"), {"Host": {"rebound.example.com"}}} {
			assert.Equal(t, http.StatusUnauthorized, w.send(route, "", header).status, route)
		}
		for _, token := range append([]string{"alerts"}, readers...) {
			if allowed != nil {
				assert.Equal(t, !slices.Contains(allowed, token), w.send(route, "", bearer(token)).status == http.StatusForbidden, "%s as %s", route, token)
			}
		}
	}
	_, err := w.as("pipeline").Start(t.Context(), release.Request{Service: "checkout", Rollback: true})
	require.ErrorContains(t, err, "lacks the scope release:operate")
}

func TestALimitedTokenSeesAndTouchesOnlyItsServices(t *testing.T) {
	w := newWorld(t)
	r := w.baking()
	require.NoError(t, w.ledger.BlockName(t.Context(), "checkout", "v9", "", "bad"))
	for _, path := range []string{"/api/v1/releases", "/api/v1/services", "/api/v1/blocks", "/api/v1/review", "/api/v1/page", "/ui/"} {
		got := w.send("GET "+path, "", bearer("cart-only"))
		assert.Equal(t, http.StatusOK, got.status, path)
		assert.NotContains(t, got.body, "checkout", path)
	}
	for _, route := range []string{
		"GET /api/v1/releases/" + r.ID, "GET /api/v1/releases/checkout", "GET /api/v1/releases?service=checkout", "GET /api/v1/services/checkout",
		"GET /ui/releases/" + r.ID, "GET /ui/services/checkout", "GET /api/v1/doctor", "GET /api/v1/releases/" + r.ID + "/preview",
		"POST /api/v1/releases/" + r.ID + "/abort", "POST /api/v1/releases/checkout/abort", "POST /api/v1/services/checkout/unblock",
	} {
		assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, w.send(route, "", bearer("cart-only")).status, route)
	}
	_, err := w.as("cart-only").Start(t.Context(), checkoutV2)
	require.ErrorContains(t, err, "limited to services")
	assert.Empty(t, w.temporal.heard())
	assert.Nil(t, w.guard().Trip)
}

func TestBadBodiesAreRefusedAndStartNothing(t *testing.T) {
	w := newWorld(t)
	for body, status := range map[string]int{
		``: 400, `{`: 400, `[]`: 400, `{"service":"checkout"}`: 400, `{"service":"check out","image":"a"}`: 400,
		`{"service":"checkout","image":"a","privileged":true}`: 400, `{"service":"checkout","image":"a"}]`: 400,
		`{"service":"checkout","image":"` + strings.Repeat("a", 2000) + `"}`: 400,
		strings.Repeat(" ", 1<<20+1):                                         413, `{"service":"chekout","image":"a"}`: 422,
	} {
		got := w.send("POST /api/v1/releases", body, bearer("pipeline"))
		assert.Equal(t, status, got.status, "%.60s: %s", body, got.body)
	}
	assert.Empty(t, w.temporal.runs)
}

func TestALoginWorksOnceOnAnyReplicaUntilItsTokenIsRotated(t *testing.T) {
	w := newWorld(t)
	login, err := w.as("operator").Login(t.Context())
	require.NoError(t, err)
	link := strings.TrimPrefix(login.URL, w.url)
	_, code, _ := strings.Cut(link, "code=")
	w.url = w.replica()
	assert.Equal(t, http.StatusUnauthorized, w.send("GET /ui/", "", http.Header{"Cookie": {"sluice_login=" + code}}).status)
	cookie, err := http.ParseSetCookie(w.send("GET "+link, "", nil).header.Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, cookie.HttpOnly)
	assert.Equal(t, http.StatusUnauthorized, w.send("GET "+link, "", nil).status)

	w.url = w.replica()
	browser := func(name, value string) http.Header {
		return http.Header{"Cookie": {cookie.Name + "=" + cookie.Value}, name: {value}}
	}
	own := browser("Sec-Fetch-Site", "same-origin")
	assert.Equal(t, http.StatusOK, w.send("GET /ui/", "", own).status)
	assert.Equal(t, "operator", w.send("POST /ui/temporal/api", "", own).body)
	assert.Equal(t, http.StatusUnauthorized, w.send("GET /api/v1/services", "", own).status)
	for _, foreign := range []http.Header{browser("Sec-Fetch-Site", "cross-site"), browser("Sec-Fetch-Site", "same-site"), browser("Origin", "http://app.example.com")} {
		assert.Equal(t, http.StatusForbidden, w.send("POST /ui/temporal/api", "", foreign).status)
		assert.Empty(t, w.send("GET /ui/", "", foreign).header.Get("Access-Control-Allow-Origin"))
	}

	rotated := token("new secret", auth.Operate)
	rotated.Name = "operator"
	require.NoError(t, w.options.Tokens.Replace([]auth.Token{rotated}))
	assert.Equal(t, http.StatusUnauthorized, w.send("GET /ui/", "", own).status)
}

func TestHealthAndMetricsAreOpenAndNameNoVersion(t *testing.T) {
	w := newWorld(t)
	w.baking()
	assert.Equal(t, http.StatusOK, w.send("GET /healthz", "", nil).status)
	metrics := w.send("GET /metrics", "", nil).body
	assert.Contains(t, metrics, `sluice_releases_open{phase="baking",service="checkout"} 1`)
	assert.Contains(t, metrics, `sluice_api_requests_total{code="200",route="POST /releases"} 1`)
	assert.NotContains(t, metrics, "v2")
	require.NoError(t, w.ledger.Close())
	assert.Equal(t, http.StatusServiceUnavailable, w.send("GET /healthz", "", nil).status)
	assert.Contains(t, w.send("GET /metrics", "", nil).body, "sluice_ledger_up 0")
}
