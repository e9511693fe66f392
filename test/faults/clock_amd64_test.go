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

func TestTheClockStepsInMidBake(t *testing.T) {
	t.Parallel()
	programs := withSteppedClock(t)
	// Taking up an activity after a crash needs Temporal's timers, which wait out a backward step.
	for step, crash := range map[time.Duration]bool{2 * time.Hour: true, -2 * time.Hour: false, -10 * time.Second: true} {
		t.Run(step.String(), func(t *testing.T) {
			t.Parallel()
			s, clock := harness.Prepare(t, harness.Options{Plan: waitingPlan, Gates: patientGates}), filepath.Join(t.TempDir(), "shift")
			for _, daemon := range []*harness.Process{s.Gateway, s.Sluiced} {
				daemon.Argv[0], daemon.Env = filepath.Join(programs, filepath.Base(daemon.Argv[0])), []string{"STEPPED_CLOCK=" + clock}
			}
			s.Up()
			load, id := s.Load(60), s.Start(s.Image("v2"))
			s.AwaitTraffic(id)

			require.NoError(t, os.WriteFile(clock, []byte(step.String()), 0o600))
			for _, url := range []string{s.AdminURL, s.APIURL} {
				harness.Eventually(t, func() error {
					date, err := http.ParseTime(harness.Fetch(t.Context(), http.MethodGet, url+"/healthz", "").Header.Get("Date"))
					return harness.Unless(err == nil && (time.Until(date)-step).Abs() < 3*time.Second, "%s says that it is %s: %v", url, date, err)
				})
			}
			before := s.AwaitTraffic(id).Progress
			after := s.Await(id, func(r api.Release) bool { return r.Progress.Served > before.Served+50 })
			assert.Equal(t, release.Baking, after.Phase)
			assert.Greater(t, after.Progress.Baked, before.Baked)
			assert.Less(t, after.Progress.Baked.Std(), 30*time.Minute, "the step is not bake time")

			if crash {
				s.Sluiced.Kill()
				s.Sluiced.Start()
				before = s.AwaitTraffic(id).Progress
				s.Await(id, func(r api.Release) bool { return r.Progress.Served > before.Served })
			}
			s.Do("promote", "app")
			for _, event := range s.AwaitOutcome(id, release.Promoted).Events {
				assert.NotContains(t, event.Message, "lapsed")
			}
			s.Serves("v2")
			load.StopWhole()

			s.Load(60)
			assert.Contains(t, s.AwaitOutcome(s.Start(s.Image("v3", "ERROR_RATE=1")), release.RolledBack).Reason, "errors fired")
		})
	}
}
