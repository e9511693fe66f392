package gateway_test

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gateway"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/proxy"
)

// proxyTo passes requests on with their headers, as a front proxy does.
func proxyTo(t *testing.T, target string) http.HandlerFunc {
	to, err := url.Parse(target)
	require.NoError(t, err)
	return httputil.NewSingleHostReverseProxy(to).ServeHTTP
}

func TestALoopIsRefusedOnItsSecondPass(t *testing.T) {
	t.Parallel()
	for prefix, passes := range map[string]int{"": 1, "/longer": 16} {
		r := newRig(t, api.Service{})
		front := r.add("nginx", "v1", proxyTo(t, r.url+prefix))
		assert.Equal(t, http.StatusLoopDetected, r.post().status)
		assert.EqualValues(t, passes, front.requests.Load())
	}
}

func TestAnAppMayCallItselfAndOthersWithTheHeadersThatItGot(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.ok(r.admin.PutService(r.ctx, "stock", api.Service{Hosts: []string{"stock"}}))
	stock := newApp(t, "in stock", nil).listenAt(t, "127.0.0.1:0")
	r.ok(r.admin.PutInstance(r.ctx, "stock", "a", api.Instance{Version: "v1", URL: stock.URL}))
	r.add("a", "v1", func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/api/" {
			req.Host = "stock"
			proxyTo(t, r.url)(w, req)
		} else {
			proxyTo(t, r.url+"/api")(w, req)
		}
	})
	r.await("both calls pass", func() bool { return r.get().body == "in stock" })
}

func TestDroppedForwardingHeadersAreReportedUntilThePeerIsTrusted(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.add("a", "v1", nil)
	r.get()
	r.tally(3, "X-Forwarded-Proto", "https", "X-Real-IP", "192.0.2.1")
	for i := range 100 {
		r.gateway.Router.Untrusted.Count("192.0.2." + strconv.Itoa(i))
	}
	condition, err := r.admin.Condition(r.ctx)
	r.ok(err)
	require.Len(t, condition.UntrustedPeers, 16)
	assert.Equal(t, "127.0.0.1", condition.UntrustedPeers[0].Address)
	assert.EqualValues(t, 3, condition.UntrustedPeers[0].Requests)

	r.cfg.Gateway.TrustedProxies = []string{"127.0.0.1", "192.0.2.0/24"}
	r.ok(r.gateway.Reload(r.cfg))
	r.get("X-Forwarded-Proto", "https")
	condition, err = r.admin.Condition(r.ctx)
	r.ok(err)
	assert.Empty(t, condition.UntrustedPeers)
}

func allowsOnly(host string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Host != host {
			w.WriteHeader(http.StatusBadRequest)
		}
	}
}

func TestChecksFindAHostThatTheAppAccepts(t *testing.T) {
	t.Parallel()
	for allowed, spec := range map[string]api.Service{
		"localhost":        {},
		"www.shop.example": {Hosts: []string{"*.shop.example"}},
		"shop.example":     {Hosts: []string{"web.sluice", "shop.example"}},
		"inner.example":    {HealthHost: "inner.example"},
	} {
		spec.HealthPath = "/ready"
		newRig(t, spec).add("a", "v1", allowsOnly(allowed))
	}
}

func TestChecksLearnTheHostFromClientsAndKeepIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{HealthPath: "/ready", HealthInterval: often})
	a := newApp(t, "a", allowsOnly("shop.example")).listenAt(t, "127.0.0.1:0")
	r.ok(r.admin.PutInstance(r.ctx, "shop", "a", api.Instance{Version: "v1", URL: a.URL}))
	r.await("the key is named", func() bool { return strings.Contains(r.instance("a").Detail, "set health_host") })
	r.await("it serves", func() bool { return r.get("Host", "shop.example").status == http.StatusOK })
	r.restart()
	r.add("b", "v2", allowsOnly("shop.example"))
}

func TestACanaryThatRedirectsItsCheckIsReadyOnlyIfTheBaselineDoesTheSame(t *testing.T) {
	t.Parallel()
	redirects := func(to string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if to != "" {
				http.Redirect(w, r, strings.ReplaceAll(to, "HOST", r.Host), http.StatusMovedPermanently)
			}
		}
	}
	for _, c := range []struct {
		baseline, canary string
		ready            bool
	}{
		{"", "https://HOST/ready", false},
		{"https://HOST/ready", "https://HOST/ready", true},
		{"/login?state=1", "/login?state=2", true},
		{"https://HOST/ready", "/install", false},
		{"/login", "", true},
	} {
		r := newRig(t, api.Service{HealthPath: "/ready"})
		r.add("old", "v1", redirects(c.baseline))
		canary := newApp(t, "new", redirects(c.canary)).listenAt(t, "127.0.0.1:0")
		r.ok(r.admin.PutInstance(r.ctx, "shop", "new", api.Instance{Version: "v2", URL: canary.URL, Weight: new(0)}))
		r.await("it is checked", func() bool { return r.instance("new").Health == api.Healthy || r.instance("new").Detail != "" })
		assert.Equal(t, c.ready, r.instance("new").Health == api.Healthy, "%v: %s", c, r.instance("new").Detail)
	}
}

func TestAStalledInstanceGetsTheRequestsThatNoOtherCanTake(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{HealthPath: "/ready", HealthInterval: often, HealthTimeout: 20 * often})
	var stalled atomic.Bool
	r.add("slow", "v1", func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/ready" && stalled.Load() {
			<-req.Context().Done()
		}
		_, _ = io.WriteString(w, "slow")
	})
	other := r.add("other", "v1", nil)
	stalled.Store(true)
	r.awaitHealth("slow", api.Unhealthy)
	assert.Equal(t, map[string]int{"other": 20}, r.tally(20))
	other.kill()
	assert.Equal(t, map[string]int{"slow": 20}, r.tally(20))
}

func TestRedirectsAreComparedWithoutWhatVaries(t *testing.T) {
	t.Parallel()
	for location, want := range map[string]string{
		"https://10.0.0.2/ready": "302 to https://HOST/ready", "/login?next=1": "302 to /login",
		"http://sso.example/": "302 to http://sso.example/", "": "",
	} {
		assert.Equal(t, cmp.Or(want, "302"), gateway.RedirectOf(proxy.Answer{Status: http.StatusFound, Location: location}, "10.0.0.2:8080"))
	}
}
