package gateway

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice/internal/config"
	"sluice/internal/gateway/api"
)

func TestCapacityLeavesAReserve(t *testing.T) {
	t.Parallel()
	assert.Equal(t, Capacity{Requests: 433, Clients: 491, Admins: 48}, capacityFor(1024, 1<<40, 2))
	assert.Equal(t, capacityFor(4096, 1<<40, 2), capacityFor(1<<20, 256<<20, 2), "memory binds too")
	assert.Equal(t, Capacity{Requests: 120, Clients: 136, Admins: 48}, capacityFor(1024, 1<<40, 1000))
}

func TestAServiceThatHangsLeavesRoomForTheOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	release := make(chan struct{})
	hung := r.add("a", "v1", func(http.ResponseWriter, *http.Request) { <-release })
	r.ok(r.admin.PutService(r.ctx, "cart", api.Service{Hosts: []string{"cart"}}))
	r.ok(r.admin.PutInstance(r.ctx, "cart", "a", api.Instance{Version: "v1", URL: newApp(t, "cart", nil).listenAt(t, "127.0.0.1:0").URL}))
	r.await("cart serves", func() bool { return r.get("Host", "cart").body == "cart" })
	// The test takes all but 16 of the places that one service may have.
	room := r.gateway.Capacity().Requests
	taken := room - room/16 - 16
	r.gateway.admission.open.Add(taken)
	r.gateway.all()[1].view.Load().targets[0].instance.inFlight.Add(taken)
	front := httptest.NewServer(r.gateway.Admit(config.PublicListener, r.gateway.Traffic(config.PublicListener)))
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
	r.gateway.Traffic(config.PublicListener).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	time.Sleep(10 * often.Std())
	health := r.gateway.all()[0].status().Instances[0].Health
	r.ok(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))

	assert.Equal(t, http.StatusServiceUnavailable, reply.Code)
	assert.Equal(t, "1", reply.Header().Get("Retry-After"))
	assert.Equal(t, api.Healthy, health)
	assert.Equal(t, []string{"0"}, r.errors())
}
