//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

// firstRelease is the commit that wrote format 1.
const firstRelease = "8f344ab"

// released builds that commit's daemons from the repository's history, and returns their directory.
var released = sync.OnceValues(func() (string, error) {
	root, err := harness.Root()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "bin", firstRelease)
	const script = `source=$(mktemp -d) && trap 'rm -rf "$source"' EXIT && git archive -o "$source/all.tar" "$0" &&
		cd "$source" && tar -xf all.tar && go build -ldflags='-s -w' -o "$1/" ./cmd/sluiced ./cmd/sluice-gateway`
	cmd := exec.CommandContext(context.Background(), "sh", "-c", script, firstRelease, dir)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build commit %s, which needs a clone with its history: %w: %s", firstRelease, err, output)
	}
	return dir, nil
})

// install points a program's path at another binary, as a package manager would.
func install(t *testing.T, path, binary string) {
	require.NoError(t, errors.Join(os.Symlink(binary, path+".new"), os.Rename(path+".new", path)))
}

// places are where the earlier sluiced is stopped. Each brings a release there from its bake.
var places = map[release.Phase]func(s *harness.Stack, id string){
	release.Baking: func(*harness.Stack, string) {},
	release.Paused: func(s *harness.Stack, id string) {
		s.Do("weight", "app", "20")
		s.AwaitEvent(id, "has 20% of traffic")
		s.Do("pause", "app")
		s.AwaitPhase(id, release.Paused)
	},
	release.Promoting: func(s *harness.Stack, id string) {
		s.Do("promote", "app")
		s.Await(id, func(api.Release) bool { return len(s.Containers("name=retired")) > 0 })
	},
}

func TestAReleaseGoesOnThroughAnUpgradeFromFormat1(t *testing.T) {
	t.Parallel()
	old, err := released()
	require.NoError(t, err)
	for phase, reach := range places {
		t.Run(string(phase), func(t *testing.T) {
			t.Parallel()
			s := harness.Prepare(t, harness.Options{Plan: waitingPlan, Gates: patientGates, Replicas: 2})
			gateway, sluiced := filepath.Join(s.Dir, "sluice-gateway"), filepath.Join(s.Dir, "sluiced")
			install(t, gateway, filepath.Join(old, "sluice-gateway"))
			install(t, sluiced, filepath.Join(old, "sluiced"))
			s.Gateway.Argv[0], s.Sluiced.Argv[0] = gateway, sluiced
			s.Up()
			load := s.Load(60)
			aborted := s.Start(s.Image("v2"))
			s.AwaitTraffic(aborted)
			s.Do("abort", "app")
			before := s.AwaitOutcome(aborted, release.RolledBack)
			v3 := s.Image("v3", "STARTUP=2s")
			id := s.Start(v3)
			s.AwaitTraffic(id)
			reach(s, id)
			s.Sluiced.Kill()
			s.Upgraded = time.Now()
			saveSample(t, s, phase)

			install(t, gateway, harness.Binary(t, "sluice-gateway"))
			install(t, sluiced, harness.Binary(t, "sluiced"))
			handOverGateway(t, s)
			s.Sluiced.Start()

			after := s.AwaitOutcome(aborted, release.RolledBack)
			assert.Equal(t, before, after)
			if phase != release.Promoting {
				s.AwaitEvent(id, "sluiced was upgraded")
				assert.Equal(t, id, s.Start(v3), "a pipeline's retry still attaches")
				load.AwaitAnswers("v3", 20)
				assert.Equal(t, map[release.Phase]string{release.Baking: "baking at 30%", release.Paused: "paused at 20%"}[phase],
					s.AwaitPhase(id, phase).State())
				s.Do("promote", "app")
			}
			s.AwaitOutcome(id, release.Promoted)
			s.Serves("v3")
			assert.Contains(t, s.Do("blocked"), "v2")
			s.Do("rollback", "app")
			s.Serves("v1")
			t.Logf("%d requests, none failed", load.StopWhole().Sent)
		})
	}
}

// handOverGateway has the gateway start its new binary, which is then no child of the test.
func handOverGateway(t *testing.T, s *harness.Stack) {
	s.Gateway.Signal(syscall.SIGUSR2)
	var pid int
	harness.Eventually(t, func() error {
		text, _ := os.ReadFile(filepath.Join(s.DataDir, "gateway.pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return harness.Unless(pid > 0 && pid != s.Gateway.PID(), "the gateway has not handed over")
	})
	t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGKILL) })
}

func sampleOf(phase release.Phase) string {
	return filepath.Join("testdata", "format-1", string(phase)+".tar.gz")
}

// saveSample keeps what the earlier sluiced has stored, unless there is a sample already.
func saveSample(t *testing.T, s *harness.Stack, phase release.Phase) {
	sample, err := filepath.Abs(sampleOf(phase))
	require.NoError(t, err)
	if _, err := os.Stat(sample); err == nil {
		return
	}
	require.NoError(t, os.MkdirAll(filepath.Dir(sample), 0o750))
	packed := harness.Run(t, s.DataDir, nil, "sh", "-c", `tar -czf "$0" ledger.db* temporal.db*`, sample)
	require.Zero(t, packed.Code, packed.Output())
}

// The samples' containers and images are long gone, so each open release can only be taken over and ended.
func TestTheSamplesOfFormat1OpenWhole(t *testing.T) {
	t.Parallel()
	for phase := range places {
		t.Run(string(phase), func(t *testing.T) {
			t.Parallel()
			s := harness.Prepare(t, harness.Options{Baseline: "container: sluice-format-1-sample", Top: "ledger: {retention: 800000h}"})
			require.NoError(t, os.Mkdir(s.DataDir, 0o700))
			unpacked := harness.Run(t, "", nil, "tar", "-xzf", sampleOf(phase), "-C", s.DataDir)
			require.Zero(t, unpacked.Code, unpacked.Output())
			s.WriteConfig()
			s.Gateway.Start()
			s.Sluiced.Start()

			history, err := s.API().History(t.Context(), "app", 10)
			require.NoError(t, err)
			require.Len(t, history, 2)
			assert.NotEmpty(t, s.AwaitOutcome(history[1].ID, release.RolledBack).Events)
			assert.Contains(t, s.Do("blocked"), "v2")
			ended := s.AwaitOutcome(history[0].ID, release.Failed)
			assert.True(t, slices.ContainsFunc(ended.Events, func(e release.Event) bool { return e.Message == "canary v3 is ready" }))
			run, err := s.Temporal().DescribeWorkflowExecution(t.Context(), ended.WorkflowID, ended.RunID)
			require.NoError(t, err)
			assert.Equal(t, release.ResumeName, run.GetWorkflowExecutionInfo().GetType().GetName())
		})
	}
}
