//go:build faults

package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
)

const rate = 50

func awaitServing(t *testing.T, urls ...string) {
	t.Helper()
	for _, url := range urls {
		harness.Eventually(t, func() error {
			reply := harness.Fetch(t.Context(), http.MethodGet, url, "")
			return harness.Unless(reply.Header.Get("X-App-Version") == "v1", "%s answers %v", url, reply)
		})
	}
}

// beside runs a fault with the same load through the gateway and nginx. The gateway may fail half a second's worth more.
func beside(t *testing.T, what, gateway, nginx string, fault func()) {
	t.Helper()
	ours, theirs := harness.StartLoad(t, gateway, rate), harness.StartLoad(t, nginx, rate)
	ours.AwaitAnswers("v1", 5)
	fault()
	awaitServing(t, gateway, nginx)
	ours.AwaitAnswers("v1", 5)
	we, they := ours.Stop(), theirs.Stop()
	t.Logf("%s: Sluice failed %d of %d, nginx %d of %d", what, we.Failed, we.Sent, they.Failed, they.Sent)
	assert.LessOrEqual(t, we.Failed, they.Failed+rate/2, "%s; the first was %s", what, we.FirstFailure)
}

// It is not parallel, since the two loads must get the same share of the machine.
func TestABlipCostsNoMoreThanThroughNginx(t *testing.T) {
	s := harness.New(t, harness.Options{Service: "health_interval: 200ms\nhealth_timeout: 300ms"})
	app := s.Baseline[0]
	nginx := harness.StartNginx(t, s.Sandbox.URL(app), 1024)
	for _, sluiced := range []string{"running", "stopped"} {
		if sluiced == "stopped" {
			s.Sluiced.Stop()
		}
		beside(t, "a restart, sluiced "+sluiced, s.URL, nginx, func() { s.Docker("restart", app) })
		beside(t, "a gap of 1 s, sluiced "+sluiced, s.URL, nginx, func() {
			s.Docker("kill", "--signal=USR1", app)
			time.Sleep(time.Second)
		})
		beside(t, "a stall of 3 s, sluiced "+sluiced, s.URL, nginx, func() {
			s.Docker("pause", app)
			time.Sleep(3 * time.Second)
			s.Docker("unpause", app)
		})
	}
}

func TestAStrangerAtTheOldAddressGetsNothingAndTheAppIsFoundAtItsNewOne(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{})
	app, stranger := s.Baseline[0], s.Image("stranger")
	s.Sluiced.Stop()
	for i, gatewayDown := range []bool{false, true} {
		load, was := s.Load(rate), s.Sandbox.URL(app)
		if gatewayDown {
			s.Gateway.Kill()
		}
		s.Docker("stop", app)
		heir := s.Run(fmt.Sprint("heir", i), stranger)
		require.Equal(t, was, s.Sandbox.URL(heir), "the test needs an engine that reuses addresses")
		if gatewayDown {
			s.Gateway.Start()
		}
		time.Sleep(time.Second)
		s.Docker("start", app)
		load.AwaitAnswers("v1", 10)
		assert.Zero(t, load.Stop().Answers["stranger"])
	}
}

func TestServingOutlastsADaemonRestartAndARebootWithoutSluiced(t *testing.T) {
	t.Parallel()
	engine := harness.StartEngine(t)
	s := harness.Prepare(t, harness.Options{Baseline: "container: app"})
	private := engine.Sandbox(t, s.Sandbox)
	subnet := strings.TrimSuffix(strings.Replace(engine.IP, "198.18.", "198.19.", 1), "2") + "0/24"
	route := func() {
		added := harness.Run(t, "", nil, "ip", "route", "replace", subnet, "via", engine.IP)
		require.Zero(t, added.Code, added.Output())
	}
	route()
	private.Docker("network", "create", "--subnet", subnet, "routed")
	address := func(name string) string {
		return private.Inspect(name, "{{.NetworkSettings.Networks.routed.IPAddress}}")
	}
	private.Docker("run", "--detach", "--name=app", "--network=routed", "--restart=always", private.Image("v1"))
	s.Sluiced.Env = []string{"DOCKER_HOST=unix://" + engine.Socket}
	s.Up()
	s.Sluiced.Stop()
	was := address("app")

	beside(t, "a daemon restart", s.URL, harness.StartNginx(t, "http://"+was+":8080", 1024), func() {
		engine.Stop()
		engine.Start()
		route()
	})

	// In this reboot the containers start in another order, and the gateway reads another boot ID.
	private.Docker("update", "--restart=no", "app")
	private.Docker("create", "--name=stranger", "--network=routed", private.Image("stranger"))
	s.Gateway.Kill()
	engine.Stop()
	engine.Start()
	route()
	private.Docker("start", "stranger")
	require.Equal(t, was, address("stranger"))
	s.Gateway.Argv = append([]string{"unshare", "--mount", "sh", "-ec",
		`echo another > "$0"; mount --bind "$0" /proc/sys/kernel/random/boot_id; exec "$@"`, s.Dir + "/boot"}, s.Gateway.Argv...)
	s.Gateway.Start()
	load := s.Load(rate)
	time.Sleep(time.Second)
	private.Docker("start", "app")
	load.AwaitAnswers("v1", 10)
	assert.Zero(t, load.Stop().Answers["stranger"])
}
