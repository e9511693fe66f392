package gateway_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/config"
	"sluice/internal/gateway/api"
)

func TestAServiceThatHangsLeavesRoomForTheOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	release := make(chan struct{})
	hung := r.add("a", "v1", func(http.ResponseWriter, *http.Request) { <-release })
	r.ok(r.admin.PutService(r.ctx, "cart", api.Service{Hosts: []string{"cart"}}))
	r.ok(r.admin.PutInstance(r.ctx, "cart", "a", api.Instance{Version: "v1", URL: newApp(t, "cart", nil).listenAt(t, "127.0.0.1:0").URL}))
	r.await("cart serves", func() bool { return r.get("Host", "cart").body == "cart" })
	// The test takes all but 16 of the places that one service may have.
	room := r.gateway.Router.Admission.Capacity().Requests
	taken := room - room/16 - 16
	for range taken {
		require.True(t, r.gateway.Router.Admission.Enter(r.ctx, func() bool { return false }))
	}
	r.gateway.Live()[1].View().Targets[0].Instance.InFlight.Add(taken)
	front := httptest.NewServer(r.gateway.Router.Handler(config.PublicListener))
	defer front.Close()

	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() { assert.Equal(t, http.StatusOK, r.send(http.MethodGet, front.URL, "").status) })
	}
	r.await("they hang", func() bool { return hung.requests.Load() == 16 })
	refused := r.send(http.MethodGet, front.URL, "")
	assert.Equal(t, http.StatusServiceUnavailable, refused.status)
	assert.Equal(t, "1", refused.header.Get("Retry-After"))
	assert.Equal(t, "cart", r.send(http.MethodGet, front.URL, "", "Host", "cart").body)
	close(release)
	wg.Wait()
	assert.Equal(t, []string{"1"}, r.series("sluice_unrouted_requests_total", "overload"))
}

// It is not parallel, since it takes every descriptor from the process.
func TestALackOfDescriptorsIsChargedToNoInstance(t *testing.T) {
	r := newRig(t, api.Service{HealthInterval: often})
	r.add("a", "v1", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	var usual syscall.Rlimit
	r.ok(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	r.ok(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: usual.Max}))
	reply := httptest.NewRecorder()
	r.gateway.Router.Handler(config.PublicListener).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	time.Sleep(10 * often.Std())
	health := r.gateway.Status(r.gateway.Live()[0]).Instances[0].Health
	r.ok(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))

	assert.Equal(t, http.StatusServiceUnavailable, reply.Code)
	assert.Equal(t, "1", reply.Header().Get("Retry-After"))
	assert.Equal(t, api.Healthy, health)
	assert.Equal(t, []string{"0"}, r.errors())
}
