//go:build faults

package faults

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	gatewayapi "sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/test/damage"
	"sluice/test/harness"
)

// used is a stack that has blocked v2, with sluiced stopped.
func used(t *testing.T) *harness.Stack {
	t.Helper()
	s := harness.New(t, harness.Options{Plan: waitingPlan, Gates: patientGates})
	load, id := s.Load(rate), s.Start(s.Image("v2"))
	s.AwaitTraffic(id)
	load.Stop()
	s.Do("abort", "app")
	s.AwaitOutcome(id, release.RolledBack)
	s.Sluiced.Stop()
	return s
}

// eachDamage puts the data directory back as it was before each seeded damage to one file.
func eachDamage(t *testing.T, s *harness.Stack, file string, check func(how string)) {
	t.Helper()
	backup, path, random, rounds := t.TempDir(), filepath.Join(s.DataDir, file), random(t, uint64(len(file))), 200
	if testing.Short() {
		rounds = 5
	}
	copyDir := func(from, to string) {
		copied := harness.Run(t, "", nil, "sh", "-ec", `rm -f "$1"/*; cp -p "$0"/* "$1"`, from, to)
		require.Zero(t, copied.Code, copied.Output())
	}
	copyDir(s.DataDir, backup)
	for range rounds {
		copyDir(backup, s.DataDir)
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		content, how := damage.Random(random, content)
		require.NoError(t, os.WriteFile(path, content, 0o600))
		check(how)
	}
}

func TestNoDamageToTheGatewaysFileStopsAServiceOrBringsBackACanary(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: waitingPlan, Gates: patientGates})
	load, id := s.Load(rate), s.Start(s.Image("v2"))
	s.AwaitTraffic(id)
	load.Stop()
	s.Sluiced.Stop()
	for i := range 20 {
		name := fmt.Sprint("other", i)
		require.NoError(t, s.Admin().PutService(t.Context(), name, gatewayapi.Service{Hosts: []string{name}}))
		require.NoError(t, s.Admin().PutInstance(t.Context(), name, "a", gatewayapi.Instance{Version: "v1", URL: s.Sandbox.URL(s.Baseline[0])}))
	}
	_, err := s.Admin().Trip(t.Context(), harness.Service, gatewayapi.Trip{Reason: "while sluiced was away"})
	require.NoError(t, err)
	s.Gateway.Kill()

	reported := 0
	eachDamage(t, s, "gateway.db", func(how string) {
		s.Gateway.Start()
		defer s.Gateway.Kill()
		for i := range 20 {
			require.Equal(t, "stellaops/app/v1", s.Get("/").Header.Get("Server"), how)
			name := fmt.Sprint("other", i)
			harness.Eventually(t, func() error {
				reply := s.Get("/", "Host", name)
				return harness.Unless(reply.Header.Get("Server") == "stellaops/"+name+"/v1", "%s: %v", how, reply)
			})
		}
		condition, err := s.Admin().Condition(t.Context())
		require.NoError(t, err)
		reported += len(condition.Damaged)
	})
	t.Logf("the gateway reported %d of the damages; the rest hit unused pages", reported)

	require.NoError(t, os.Truncate(filepath.Join(s.DataDir, "gateway.db"), 0))
	s.Gateway.Start()
	s.Sluiced.Start()
	assert.Contains(t, s.AwaitOutcome(id, release.RolledBack).Reason, "while sluiced was away")
	assert.Contains(t, s.Sluice("doctor").Output(), "found its state damaged")
	assert.NotContains(t, s.Gateway.Log(), "goroutine")
}

func TestAReleaseWhoseGuardIsLostToDamageEndsAndItsServiceIsFilledIn(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: waitingPlan, Gates: patientGates})
	load, id := s.Load(rate), s.Start(s.Image("v2"))
	s.AwaitTraffic(id)
	s.Sluiced.Stop()
	_, err := s.Admin().Trip(t.Context(), harness.Service, gatewayapi.Trip{})
	require.NoError(t, err)
	s.Gateway.Kill()
	load.Stop()
	for _, file := range []string{"gateway.db", "gateway.db.spare"} {
		require.NoError(t, os.Truncate(filepath.Join(s.DataDir, file), 100))
	}
	s.Gateway.Start()
	load = s.Load(rate)
	s.Sluiced.Start()
	assert.Contains(t, s.AwaitOutcome(id, release.Failed).Reason, "damage to a gateway's state")
	s.Serves("v1")
	assert.Zero(t, load.Stop().Answers["v2"])
	assert.Contains(t, s.Sluice("doctor").Output(), "It lost some services")
}

// tryStart runs sluiced until it exits, or has answered some commands. It returns all that was printed.
func tryStart(t *testing.T, s *harness.Stack) (started bool, output string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	var log bytes.Buffer
	cmd, exited := exec.CommandContext(ctx, s.Sluiced.Argv[0], s.Sluiced.Argv[1:]...), make(chan error, 1)
	cmd.Env, cmd.Stdout, cmd.Stderr = harness.Environment(), &log, &log
	require.NoError(t, cmd.Start())
	go func() { exited <- cmd.Wait() }()
	for harness.Fetch(ctx, http.MethodGet, s.APIURL+"/healthz", "").Status != http.StatusOK {
		select {
		case <-exited:
			assert.Equal(t, 1, cmd.ProcessState.ExitCode(), log.String())
			return false, log.String()
		case <-time.After(20 * time.Millisecond):
		}
	}
	for _, verb := range []string{"blocked", "history", "doctor"} {
		output += s.Sluice(verb).Stderr
	}
	cancel()
	<-exited
	return true, output + log.String()
}

func TestDamageToSluicedsFilesGetsOneLineAndStopsNoTraffic(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"ledger.db", "temporal.db"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			s, refused := used(t), 0
			eachDamage(t, s, file, func(how string) {
				started, output := tryStart(t, s)
				assert.NotRegexp(t, `panic|goroutine \d|\.go:\d`, output, how)
				assert.Equal(t, "v1", s.Get("/").Header.Get("X-App-Version"), how)
				if !started {
					refused++
					last := output[strings.LastIndex(output, "sluiced: "):]
					assert.Regexp(t, `^sluiced: .*`+file+`.*backup.*\n$`, last, how)
					assert.Less(t, len(output), 1000, "%s: %s", how, output)
				}
			})
			t.Logf("sluiced refused %d of the damages to %s, and started after the rest", refused, file)
		})
	}
}

func TestALedgerThatWasEmptiedOrHasGoneIsNotPassedOver(t *testing.T) {
	t.Parallel()
	s := used(t)
	ledger := filepath.Join(s.DataDir, "ledger.db")
	require.NoError(t, os.Truncate(ledger, 0))
	started, output := tryStart(t, s)
	assert.False(t, started)
	assert.Contains(t, output, "ledger.db is damaged: it is empty. Restore it from a backup, or move it away")

	require.NoError(t, os.Rename(ledger, ledger+".old"))
	s.Sluiced.Start()
	assert.Contains(t, s.Sluice("doctor").Output(), "earlier blocks and history are lost")
}
