package gateway_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/config"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/series"
	"sluice/internal/timespan"
)

// rarely keeps health checks from noticing anything, so that requests have to.
var rarely = api.Service{HealthPath: "/healthz", HealthInterval: timespan.Duration(time.Hour)}

func TestARequestThatReachedNoInstanceIsRetriedAndCountsAgainstTheCanary(t *testing.T) {
	t.Parallel()
	for name, body := range map[string]string{"held": "order", "streamed": string(noise(1 << 20))} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, rarely)
			r.arm(api.Guard{})
			r.add("old", "v1", func(w http.ResponseWriter, req *http.Request) {
				got, _ := io.ReadAll(req.Body)
				_, _ = fmt.Fprint(w, req.Header.Get(variantHeader), digest(got))
			})
			r.add("new", "v2", nil).kill()
			for r.instance("new").Health == api.Healthy {
				assert.Equal(t, "baseline"+digest([]byte(body)), r.send(http.MethodPost, r.url, body).body)
			}
			assert.EqualValues(t, 1, r.guard().CanaryTraffic.Errors)
		})
	}
}

func TestARequestThatMayHaveBeenActedOnIsRepeatedOnlyIfSafe(t *testing.T) {
	t.Parallel()
	r := newRig(t, rarely)
	drop := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	apps := []*app{r.add("a", "v1", drop), r.add("b", "v1", drop), r.add("c", "v1", drop)}
	for method, want := range map[string]int{"POST": 1, "PUT": 1, "DELETE": 1, "GET": 2} {
		assert.Equal(t, http.StatusBadGateway, r.send(method, r.url, "").status)
		reached := 0
		for _, a := range apps {
			if arrivals := a.requests.Swap(0); arrivals > 0 {
				reached++
				assert.True(t, arrivals == 1 || method == http.MethodGet, "%s arrived twice", method)
			}
		}
		assert.Equal(t, want, reached, method)
	}
}

func TestARetryNeverReachesWeightZeroOrAnotherPinnedVersion(t *testing.T) {
	t.Parallel()
	for _, weight := range []int{0, 100} {
		spec := rarely
		spec.StrictVersion = weight > 0
		r := newRig(t, spec)
		r.split(100, weight)
		old, other := r.add("old", "v1", nil), r.add("new", "v2", nil)
		old.kill()
		assert.Equal(t, http.StatusBadGateway, r.get("X-Api-Version", "v1").status)
		assert.Zero(t, other.requests.Load())
	}
}

func TestPostsNearTheInstancesIdleLimitArriveExactlyOnce(t *testing.T) {
	t.Parallel()
	const limit = 2 * time.Second
	r := newRig(t, rarely)
	var all sync.WaitGroup
	for i := range 12 {
		a, name := newApp(t, "a", nil), "s"+strconv.Itoa(i)
		a.Config.IdleTimeout = limit
		a.Start()
		r.ok(r.admin.PutService(r.ctx, name, api.Service{Hosts: []string{name}}))
		r.ok(r.admin.PutInstance(r.ctx, name, "a", api.Instance{Version: "v1", URL: a.URL}))
		r.await("it serves", func() bool { return r.get("Host", name).status == http.StatusOK })
		all.Go(func() {
			time.Sleep(limit + time.Duration(i-8)*250*time.Microsecond)
			got, err := fetch(r.client, newRequest(t, http.MethodPost, r.url, strings.NewReader("order"), "Host", name))
			assert.NoError(t, err)
			assert.Equal(t, http.StatusOK, got.status)
			assert.EqualValues(t, 2, a.requests.Load())
		})
	}
	all.Wait()
}

func TestAConnectionThatTheInstanceClosedCostsNoRequest(t *testing.T) {
	t.Parallel()
	r := newRig(t, rarely)
	a := r.add("a", "v1", nil)
	for range 20 {
		assert.Equal(t, "a", r.get().body)
		a.CloseClientConnections()
		assert.Equal(t, "a", r.post().body)
		a.CloseClientConnections()
	}
	assert.EqualValues(t, 40, a.requests.Load())
	assert.Equal(t, []string{"0"}, r.errors())
}

// load sends GETs and POSTs until the returned function is called, and fails the test if one fails.
func (r *rig) load() (stop func() int64) {
	ctx, cancel := context.WithCancel(r.ctx)
	var clients sync.WaitGroup
	var sent atomic.Int64
	for i := range 6 {
		client := newClient(r.T, i >= 4)
		clients.Go(func() {
			for ctx.Err() == nil {
				a, err := fetch(client, newRequest(r.T, []string{"GET", "POST"}[i%2], r.url, strings.NewReader(strings.Repeat("x", i%2))))
				if sent.Add(1); !assert.NoError(r, err) || !assert.Equal(r, http.StatusOK, a.status, a.body) {
					return
				}
			}
		})
	}
	return func() int64 {
		cancel()
		clients.Wait()
		return sent.Load()
	}
}

func TestNoRequestFailsWhileReleasesArePromotedAndAborted(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{HealthPath: "/healthz"})
	live, apps := "v0", map[string]*app{"v0": r.add("v0", "v0", nil)}
	stop := r.load()
	defer func() { assert.Positive(t, stop()) }()
	random := rand.New(rand.NewPCG(5, 6))
	for epoch := int64(1); epoch <= 12; epoch++ {
		canary := "v" + strconv.FormatInt(epoch, 10)
		weights := func(percent int) []api.Weight {
			return []api.Weight{
				{Service: "shop", Version: live, Weight: 100 - percent, Epoch: epoch, Sequence: int64(percent)},
				{Service: "shop", Version: canary, Weight: percent, Epoch: epoch, Sequence: int64(percent)},
			}
		}
		_, err := r.admin.Arm(r.ctx, "shop", api.Guard{Release: canary, Epoch: epoch, Baseline: live, Canary: canary})
		r.ok(err)
		r.ok(r.admin.SetWeights(r.ctx, weights(0)))
		apps[canary] = r.add(canary, canary, nil)
		require.Zero(t, apps[canary].requests.Load())
		for _, percent := range []int{10, 50, 100} {
			r.ok(r.admin.SetWeights(r.ctx, weights(percent)))
			before := apps[canary].requests.Load()
			r.await("the canary has traffic", func() bool { return apps[canary].requests.Load() > before })
		}
		overrides, loser := weights(100), canary
		if random.IntN(2) == 0 {
			r.trip()
		} else {
			_, err := r.admin.Commit(r.ctx, "shop", epoch)
			r.ok(err)
			loser, live = live, canary
		}
		drained, err := r.admin.Drain(r.ctx, "shop", loser, patience)
		r.ok(err)
		require.Zero(t, drained.InFlight)
		apps[loser].kill()
		r.ok(r.admin.DeleteInstance(r.ctx, "shop", loser))
		r.ok(r.admin.DeleteWeights(r.ctx, overrides))
	}
}

func TestDrainReturnsWhenTheLastRequestEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	finish, result := make(chan struct{}), make(chan answer)
	a := r.add("a", "v1", func(http.ResponseWriter, *http.Request) { <-finish })
	go func() {
		got, _ := fetch(r.client, newRequest(t, http.MethodGet, r.url, nil))
		result <- got
	}()
	r.await("the request is open", func() bool { return a.requests.Load() == 1 })
	assert.JSONEq(t, `{"inFlight":1}`, r.call("POST", "/services/shop/instances/a/drain", `{"timeout":"10ms"}`).body)
	assert.Equal(t, http.StatusServiceUnavailable, r.get().status)
	time.AfterFunc(20*time.Millisecond, func() { close(finish) })
	assert.JSONEq(t, `{"inFlight":0}`, r.call("POST", "/services/shop/instances/a/drain", "").body)
	assert.Equal(t, http.StatusOK, (<-result).status)

	r.ok(r.admin.PutInstance(r.ctx, "shop", "a", api.Instance{Version: "v1", URL: a.URL, Region: "eu"}))
	assert.Equal(t, api.Draining, r.instance("a").Health)
	r.ok(r.admin.Undrain(r.ctx, "shop", "a"))
	assert.Equal(t, http.StatusOK, r.get().status)
}

func TestPinsAndTheirExplanation(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{DefaultVersion: "v1", StrictVersion: true})
	r.add("old", "1.9", nil)
	r.add("new", "2.0", nil)
	assert.Equal(t, map[string]int{"old": 20}, r.tally(20))
	assert.Equal(t, map[string]int{"new": 20}, r.tally(20, "Accept", "application/vnd.stellaops.v2+json"))
	assert.Equal(t, http.StatusNotFound, r.get("X-Api-Version", "v3").status)

	e, err := r.admin.Explain(r.ctx, api.Question{Host: "shop.test", Headers: map[string]string{"x-api-version": "2.0"}})
	r.ok(err)
	var lines []string
	for _, c := range e.Instances {
		lines = append(lines, fmt.Sprint(c.InstanceID, " ", c.Share, " ", c.Reason))
	}
	assert.Equal(t, []string{"new 1 it passes every rule", "old 0 the request pins another version"}, lines)
}

func TestAServiceIsReachableOnlyOnItsListeners(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{Hosts: []string{"shop"}, Listeners: []string{"inside"}}, func(c *config.Config) {
		c.Gateway.Listeners = map[string]config.Listener{"inside": {Address: "127.0.0.1:0", Internal: true}}
	})
	r.ok(r.admin.PutService(r.ctx, "blog", api.Service{Hosts: []string{"blog"}}))
	r.add("a", "v1", nil)
	inside := serve(r.gateway.Router.Handler("inside"))
	defer inside.Close()
	assert.Equal(t, http.StatusNotFound, r.get("Host", "shop").status)
	assert.Equal(t, "a", r.send(http.MethodGet, inside.URL, "", "Host", "shop").body)
	assert.Equal(t, http.StatusNotFound, r.send(http.MethodGet, inside.URL, "", "Host", "blog").status)
	refusedWith(t, api.CodeTaken, r.admin.PutService(r.ctx, "copy", api.Service{Hosts: []string{"BLOG"}}))
}

func TestOnlyThePreviewSecretReachesACanaryAtWeightZero(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	_, canary := r.release(api.Guard{PreviewSecret: "sesame"}, 100, 0)
	for _, headers := range [][]string{nil, {previewHeader, "sesam"}, {previewHeader, ""}, {"X-Api-Version", "v2"}, {variantHeader, "canary"}} {
		assert.Equal(t, map[string]int{"old": 10}, r.tally(10, headers...))
	}
	assert.Equal(t, "canary", r.get(previewHeader, "sesame").header.Get("Variant"))
	canary.status.Store(http.StatusInternalServerError)
	assert.Equal(t, map[string]int{"new": 50}, r.tally(50, previewHeader, "sesame"))
	status := r.guard()
	assert.Equal(t, api.Watching, status.State)
	assert.Zero(t, status.Served)
	assert.Zero(t, status.Gates[0].Canary)
	assert.NotContains(t, r.call("GET", "/services/shop/guard", "").body, "sesame")
	r.trip()
	assert.Equal(t, "old", r.get(previewHeader, "sesame").body)
}

func TestTheAffinityCookie(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{Affinity: api.Affinity{Cookie: new(true)}})
	r.release(api.Guard{}, 100, 0)
	assert.Empty(t, r.get().header["Set-Cookie"], "there is nothing to stick to")
	r.split(50, 50)
	cookies := map[string]string{}
	for len(cookies) < 2 {
		a := r.send(http.MethodGet, r.url+"/deep/page", "")
		cookie, err := http.ParseSetCookie(a.header.Get("Set-Cookie"))
		r.ok(err)
		assert.Equal(t, "/", cookie.Path)
		assert.True(t, cookie.HttpOnly)
		cookies[a.body] = "other=1; " + cookie.Name + "=" + cookie.Value
	}
	r.restart()
	for id, cookie := range cookies {
		assert.Equal(t, map[string]int{id: 30}, r.tally(30, "Cookie", cookie))
		assert.Empty(t, r.get("Cookie", cookie).header["Set-Cookie"])
	}
	r.trip()
	assert.Equal(t, map[string]int{"old": 30}, r.tally(30, "Cookie", cookies["new"]))
	r.arm(api.Guard{Release: "r2", Epoch: 2})
	r.split(50, 50)
	assert.Len(t, r.tally(60, "Cookie", cookies["new"]), 2, "the next release draws again")
}

func TestAThousandStickyClientsStayNearTheirShareAndNeverMoveBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{Affinity: api.Affinity{Header: "x-user-id"}})
	r.release(api.Guard{}, 90, 10)
	assert.Len(t, r.tally(100, "X-User-Id", "someone"), 1)
	onCanary := func() (clients []int) {
		for client := range 1000 {
			answers := r.tally(4, "X-User-Id", strconv.Itoa(client))
			require.Len(t, answers, 1)
			if answers["new"] > 0 {
				clients = append(clients, client)
			}
		}
		return clients
	}
	early := onCanary()
	assert.InDelta(t, 100, len(early), 30)
	r.split(70, 30)
	assert.Subset(t, onCanary(), early)
}

func TestTheShieldHidesFailedReadsAndStillCountsThem(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{Shield: true})
	_, canary := r.release(api.Guard{}, 50, 50)
	canary.status.Store(http.StatusInternalServerError)
	for canary.requests.Load() < 3 {
		a := r.get()
		assert.Equal(t, "200 old baseline stellaops/shop/v1", fmt.Sprint(a.status, " ", a.body, " ", a.header.Get("Variant"), " ", a.header.Get("Server")))
	}
	assert.EqualValues(t, 3, r.guard().CanaryTraffic.Errors)
	r.await("a POST fails", func() bool { return r.post().status == http.StatusInternalServerError })
	assert.EqualValues(t, 4, canary.requests.Load())
}

func TestTheAccessLogLeavesOutTheQuery(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "access.log")
	r := newRig(t, api.Service{}, func(c *config.Config) { c.Gateway.AccessLog.File = file })
	r.add("a", "v1", nil)
	r.send(http.MethodGet, r.url+"/two%0Alines?token=secret", "")
	r.restart()
	text, err := os.ReadFile(file)
	r.ok(err)
	assert.Regexp(t, `^\{.*"path":"/two%0Alines","status":200,.*"service":"shop","version":"v1","instance":"a".*\}\n$`, string(text))
	assert.NotContains(t, string(text), "secret")
}

func TestSeriesExistBeforeTrafficAndOutcomeLabelsAreBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.arm(api.Guard{})
	r.add("a", "v1", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set(outcomeHeader, req.Header.Get("Outcome"))
	})
	const labels = `{instance_id="a",service="shop",version="v1"}`
	assert.Equal(t, []string{"0"}, r.series("stella_router_requests_total", labels))
	assert.Equal(t, []string{"0"}, r.series("stella_router_request_duration_seconds_count", labels))
	assert.Equal(t, []string{"100"}, r.series("stella_router_routing_weight", labels))
	assert.Equal(t, []string{"0"}, r.series("sluice_outcomes_total", `{outcome="render_error",service="shop",variant="baseline",version="v1"}`))
	assert.Equal(t, []string{"1"}, r.series("sluice_guard_state", "watching"))
	assert.Equal(t, []string{"250"}, r.series("sluice_gate_threshold", `gate="errors"`))

	r.get("Outcome", "not \xff a label")
	for i := range 99 {
		r.get("Outcome", "kind"+strconv.Itoa(i))
	}
	r.settle()
	assert.Len(t, r.series("sluice_outcomes_total"), series.MaxOutcomes)
	assert.Equal(t, []string{"100"}, r.series("stella_router_request_duration_seconds_count", labels))
	status, err := r.admin.Service(r.ctx, "shop")
	r.ok(err)
	assert.Positive(t, status.Rate)
	assert.InDelta(t, 1, status.ErrorRate, 0.02)
}

func TestAScrapeCanBeLimitedToOneService(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.ok(r.admin.PutService(r.ctx, "blog", api.Service{Hosts: []string{"blog.test"}}))
	for service, want := range map[string][2]bool{"": {true, true}, "shop": {true, false}, "blog": {false, true}, "unknown": {false, false}} {
		text, err := r.admin.Metrics(r.ctx, service)
		r.ok(err)
		assert.Equal(t, want, [2]bool{strings.Contains(text, `service="shop"`), strings.Contains(text, `service="blog"`)}, service)
	}
}
