//go:build faults

package faults

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	gatewayapi "sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

const waitingPlan = "{steps: [{percent: 30, bake: 1h}], hold: 0s}"

func TestEverySideEffectIsSlowAndLosesItsFirstReply(t *testing.T) {
	t.Parallel()
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, harness.Options{Replicas: 2}, separate)
			req, outcome, live := story(r)
			var seen sync.Map
			for _, proxy := range []*harness.Proxy{r.toDocker, r.toGateway, r.toGitHub, r.toTemporal} {
				proxy.Inject(func(call harness.Call, pass func()) bool {
					time.Sleep(20 * time.Millisecond)
					pass()
					_, again := seen.LoadOrStore(call.Name, true)
					return again || !call.Changes || strings.HasPrefix(call.Name, "before ")
				})
			}
			r.settled(r.begin(req), outcome, live)
		})
	}
}

func needs(text string) func(api.Release) bool {
	return func(r api.Release) bool { return strings.Contains(strings.Join(r.Progress.Needs, "\n"), text) }
}

func TestTimeWithoutASourceIsNotBake(t *testing.T) {
	t.Parallel()
	r := newRig(t, harness.Options{Plan: waitingPlan}, embedded)
	id := r.begin(r.good("v2"))
	r.AwaitTraffic(id)
	for source, proxy := range map[string]*harness.Proxy{"Docker": r.toDocker, "every gateway": r.toGateway} {
		proxy.Inject(harness.Refuse)
		blind := r.Await(id, needs("an answer from "+source))
		r.load.AwaitAnswers("v2", 60) // about 3 s
		assert.Equal(t, blind.Progress.Baked, r.Await(id, needs(source)).Progress.Baked)
		proxy.Inject(nil)
		r.Await(id, func(now api.Release) bool { return now.Progress.Baked > blind.Progress.Baked })
	}
	r.Do("promote", "app")
	r.settled(id, release.Promoted, "v2")
}

func TestAbortNeedsOnlyTheGateway(t *testing.T) {
	t.Parallel()
	r := newRig(t, harness.Options{Plan: waitingPlan}, separate)
	id := r.begin(r.good("v2"))
	r.AwaitTraffic(id)
	others := []*harness.Proxy{r.toTemporal, r.toDocker, r.toGitHub}
	for _, proxy := range others {
		proxy.Inject(harness.Refuse)
	}
	r.Do("abort", "app", "--reason", "at 3 a.m.")
	for range 100 {
		require.Equal(t, "v1", r.Get("/").Header.Get("X-App-Version"))
	}
	for _, proxy := range others {
		proxy.Inject(nil)
	}
	assert.Contains(t, r.settled(id, release.RolledBack, "v1").Reason, "at 3 a.m.")
}

func TestTheGatewayIsFrozenKilledOrWipedInMidBake(t *testing.T) {
	t.Parallel()
	r := newRig(t, harness.Options{Plan: waitingPlan}, embedded)
	id := r.begin(r.good("v2"))
	r.AwaitTraffic(id)

	r.Gateway.Signal(syscall.SIGSTOP)
	r.Await(id, needs("an answer from every gateway"))
	r.Gateway.Signal(syscall.SIGCONT)
	r.load.AwaitAnswers("v2", 20)
	r.load.StopWhole()

	// Nothing answers while the gateway is dead, so the load starts again after each restart.
	r.Gateway.Kill()
	r.Gateway.Start()
	r.load = r.Load(60)
	r.load.AwaitAnswers("v2", 20)
	r.load.StopWhole()

	r.Gateway.Kill()
	state, err := filepath.Glob(filepath.Join(r.DataDir, "gateway.db*"))
	require.NoError(t, err)
	require.NotEmpty(t, state)
	for _, file := range state {
		require.NoError(t, os.Remove(file))
	}
	r.Gateway.Start()
	r.AwaitEvent(id, "a gateway lost its guard")
	r.AwaitInstances(2)
	r.load = r.Load(60)
	r.load.AwaitAnswers("v2", 20)
	r.Do("promote", "app")
	r.settled(id, release.Promoted, "v2")
}

func TestTheBaselineDiesAtFullTraffic(t *testing.T) {
	t.Parallel()
	r := newRig(t, harness.Options{Plan: "{steps: [{percent: 30, bake: 1s}], min_requests: 10, hold: 1h}"}, embedded)
	id := r.begin(r.good("v2"))
	r.AwaitPhase(id, release.Holding)
	r.load.AwaitAnswers("v2", 20)
	r.Docker("kill", r.Baseline[0])
	r.load.AwaitAnswers("v2", 20)
	r.Do("promote", "app")
	r.settled(id, release.Promoted, "v2")
}

func TestAFullDiskStopsNoTrafficAndNoAbort(t *testing.T) {
	t.Parallel()
	disk := harness.TempDir(t)
	require.NoError(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=48m"), "this test needs root, to make a small disk")
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	s := harness.Prepare(t, harness.Options{Plan: waitingPlan})
	require.NoError(t, os.Symlink(disk, s.DataDir))
	s.Up()
	load, id := s.Load(60), s.Start(s.Image("v2"))
	s.AwaitTraffic(id)

	filler := filepath.Join(disk, "filler")
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 48<<20), 0o600), syscall.ENOSPC)
	harness.Eventually(t, func() error {
		return harness.Unless(strings.Contains(s.Sluiced.Log(), "disk is full"), "sluiced has not met the full disk yet")
	})
	s.Do("abort", "app")
	s.AwaitGuard(gatewayapi.Tripped)
	require.NoError(t, os.Remove(filler))

	s.AwaitOutcome(id, release.RolledBack)
	s.Serves("v1")
	assert.Contains(t, s.Do("blocked"), "v2")
	load.StopWhole()
}

func TestDoctorSeesAFaultThatFollowsItsLastPass(t *testing.T) {
	t.Parallel()
	r := newRig(t, harness.Options{}, embedded)
	for source, proxy := range map[string]*harness.Proxy{"cannot reach Docker": r.toDocker, "gateway": r.toGateway} {
		assert.Contains(t, r.Do("doctor"), "app runs v1")
		proxy.Inject(harness.Refuse)
		result := r.Sluice("doctor")
		assert.Equal(t, 1, result.Code)
		assert.Regexp(t, "problem +infrastructure: .*"+source, result.Output())
		proxy.Inject(nil)
	}
}
