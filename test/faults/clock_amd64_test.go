//go:build faults

package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	gatewayapi "sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

// withSteppedClock builds both daemons with one more import, and returns their directory.
func withSteppedClock(t *testing.T) string {
	root, err := harness.Root()
	require.NoError(t, err)
	dir := t.TempDir()
	source, overlay := filepath.Join(dir, "clock.go"), filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(source, []byte(`package main; import _ "sluice/test/faults/steppedclock"`), 0o600))
	require.NoError(t, os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {"cmd/sluiced/clock.go": %q, "cmd/sluice-gateway/clock.go": %[1]q}}`, source), 0o600))
	built := harness.Run(t, root, []string{"CGO_ENABLED=0"}, "go", "build", "-overlay", overlay, "-ldflags=-s -w -checklinkname=0", "-o", dir, "./cmd/sluiced", "./cmd/sluice-gateway")
	require.Zero(t, built.Code, built.Output())
	return dir
}

// stepInMidBake starts a release under load, and steps both daemons' clocks. It returns a way to step them again.
func stepInMidBake(t *testing.T, programs string, by time.Duration) (s *harness.Stack, load *harness.Load, id string, shift func(time.Duration)) {
	s = harness.Prepare(t, harness.Options{Plan: waitingPlan, Gates: patientGates})
	clock := filepath.Join(t.TempDir(), "shift")
	for _, daemon := range []*harness.Process{s.Gateway, s.Sluiced} {
		daemon.Argv[0], daemon.Env = filepath.Join(programs, filepath.Base(daemon.Argv[0])), []string{"STEPPED_CLOCK=" + clock}
	}
	s.Up()
	load, id = s.Load(60), s.Start(s.Image("v2"))
	s.AwaitTraffic(id)
	shift = func(to time.Duration) {
		require.NoError(t, os.WriteFile(clock, []byte(to.String()), 0o600))
		for _, url := range []string{s.AdminURL, s.APIURL} {
			harness.Eventually(t, func() error {
				date, err := http.ParseTime(harness.Fetch(t.Context(), http.MethodGet, url+"/healthz", "").Header.Get("Date"))
				return harness.Unless(err == nil && (time.Until(date)-to).Abs() < 3*time.Second, "%s says that it is %s: %v", url, date, err)
			})
		}
	}
	shift(by)
	return s, load, id, shift
}

func TestTheClockStepsInMidBake(t *testing.T) {
	t.Parallel()
	programs := withSteppedClock(t)
	for _, step := range []time.Duration{2 * time.Hour, -10 * time.Second} {
		t.Run("the release completes after "+step.String(), func(t *testing.T) {
			t.Parallel()
			s, load, id, _ := stepInMidBake(t, programs, step)
			// Taking up an activity after a crash needs Temporal's timers.
			for _, upset := range []func(){func() {}, func() { s.Sluiced.Kill(); s.Sluiced.Start() }} {
				upset()
				before := s.AwaitTraffic(id).Progress
				after := s.Await(id, func(r api.Release) bool { return r.Progress.Baked > before.Baked })
				assert.Less(t, after.Progress.Baked.Std(), 30*time.Minute, "the step is not bake time")
			}
			s.Do("promote", "app")
			for _, event := range s.AwaitOutcome(id, release.Promoted).Events {
				assert.NotContains(t, event.Message, "lapsed")
			}
			s.Serves("v2")
			load.StopWhole()
		})
	}
	t.Run("the guard works while Temporal waits for the clock", func(t *testing.T) {
		t.Parallel()
		s, load, id, shift := stepInMidBake(t, programs, -2*time.Hour)
		load.AwaitAnswers("v2", 20)
		s.Control(s.Canaries()[0], "ERROR_RATE=1")
		s.AwaitGuard(gatewayapi.Tripped)
		shift(0)
		s.Sluiced.Kill()
		s.Sluiced.Start()
		s.AwaitOutcome(id, release.RolledBack)
		s.Serves("v1")
		tally := load.Stop()
		assert.Equal(t, tally.Failures["v2"], tally.Failed, tally.FirstFailure)
	})
}
