package gateway_test

import (
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice/internal/gateway/api"
	"sluice/internal/timespan"
)

var eager = api.Service{HealthPath: "/healthz", HealthInterval: often}

func TestTrafficFollowsHealth(t *testing.T) {
	t.Parallel()
	r := newRig(t, eager)
	a, b := r.add("a", "v1", nil), newApp(t, "b", nil)
	b.health.Store(http.StatusServiceUnavailable)
	b.Start()
	r.ok(r.admin.PutInstance(r.ctx, "shop", "b", api.Instance{Version: "v1", URL: b.URL}))
	r.await("the cause shows", func() bool { return r.instance("b").Detail == "GET /healthz answered 503" })
	assert.Equal(t, api.Starting, r.instance("b").Health)
	assert.Equal(t, map[string]int{"a": 20}, r.tally(20))

	b.health.Store(http.StatusTooManyRequests)
	r.awaitHealth("b", api.Degraded)
	assert.Equal(t, map[string]int{"a": 20}, r.tally(20))
	a.health.Store(http.StatusInternalServerError)
	r.awaitHealth("a", api.Unhealthy)
	assert.Equal(t, map[string]int{"b": 20}, r.tally(20))
	a.health.Store(http.StatusOK)
	r.awaitHealth("a", api.Healthy)
	assert.Equal(t, map[string]int{"a": 20}, r.tally(20))
}

func TestAPortForwarderWithNothingBehindItIsNotReady(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	listener, err := new(net.ListenConfig).Listen(r.ctx, "tcp", "127.0.0.1:0")
	r.ok(err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	r.ok(r.admin.PutInstance(r.ctx, "shop", "a", api.Instance{Version: "v1", URL: "http://" + listener.Addr().String()}))
	r.await("a check fails", func() bool { return r.instance("a").Detail != "" })
	assert.Contains(t, r.instance("a").Detail, "closed at once")
}

func TestABorrowedAddressGetsNoTrafficAfterItMayHaveChangedHands(t *testing.T) {
	t.Parallel()
	r := newRig(t, eager)
	original := newApp(t, "original", nil).listenAt(t, "127.0.0.1:0")
	r.register("a", api.Instance{Version: "v1", URL: original.URL, Borrowed: true})
	r.restart()
	assert.Equal(t, "original", r.get().body)

	original.kill()
	r.await("the address is in doubt", func() bool { return r.instance("a").Unconfirmed })
	stranger := newApp(t, "stranger", nil).listenAt(t, original.Listener.Addr().String())
	r.restart()
	assert.Equal(t, http.StatusServiceUnavailable, r.get().status)

	moved := newApp(t, "moved", nil).listenAt(t, "127.0.0.1:0")
	r.register("a", api.Instance{Version: "v1", URL: moved.URL, Borrowed: true})
	assert.Equal(t, "moved", r.get().body)
	assert.Zero(t, stranger.requests.Load())
}

func TestABorrowedAddressMustBeRegisteredAgainAfterAReboot(t *testing.T) {
	t.Parallel()
	r := newRig(t, eager)
	r.gateway.SetBoot("an earlier boot")
	in := api.Instance{Version: "v1", URL: newApp(t, "a", nil).listenAt(t, "127.0.0.1:0").URL, Borrowed: true}
	r.register("a", in)
	r.restart()
	assert.True(t, r.instance("a").Unconfirmed)
	assert.Equal(t, http.StatusServiceUnavailable, r.get().status)
	r.register("a", in)
	assert.Equal(t, "a", r.get().body)
}

func TestAnInstanceThatRegistersItselfLastsWhileItRepeatsTheCall(t *testing.T) {
	t.Parallel()
	const ttl = time.Second
	r := newRig(t, api.Service{})
	in := api.Instance{Version: "v1", URL: newApp(t, "a", nil).listenAt(t, "127.0.0.1:0").URL, Weight: new(7), TTL: timespan.Duration(ttl)}
	r.register("a", in)
	assert.Equal(t, map[string]int{"a": 7}, r.weights())
	var last time.Time
	for began := time.Now(); time.Since(began) < ttl+ttl/2; time.Sleep(ttl / 20) {
		last = time.Now()
		r.ok(r.admin.PutInstance(r.ctx, "shop", "a", in))
		assert.Equal(t, "a", r.get().body)
	}
	r.await("it expires", func() bool { return r.instance("a").ID == "" })
	assert.GreaterOrEqual(t, time.Since(last), ttl)
}
