package e2e

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

// briskPlan stays at one step until something ends it, and is short enough to be read every second.
const briskPlan = "{steps: [{percent: 30, bake: 2m, approval: true}], hold: 0s}"

func controls(s *harness.Stack) []string { return s.Containers("label=sluice.role=control") }

func report(r api.Release, name string) gate.Report {
	if i := slices.IndexFunc(r.Progress.Gates, func(g gate.Report) bool { return g.Name == name }); i >= 0 {
		return r.Progress.Gates[i]
	}
	return gate.Report{}
}

func TestAControlRunsTheLiveVersionBesideTheCanaryAndGoesWithIt(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{
		Plan: briskPlan, Run: []string{"--network-alias", "shop", "--publish", "127.0.0.1::8080"}, Service: `canary_env: {CRON: "off"}`,
	})
	load := s.Load(100)
	v2 := s.Image("v2")
	for _, ending := range []struct {
		verb, version string
		outcome       release.Outcome
	}{{"abort", "v1", release.RolledBack}, {"promote", "v2", release.Promoted}} {
		id := s.Start(v2)
		r := s.Await(id, func(r api.Release) bool {
			return r.Progress.Usage.Control.Memory > 0 && r.Progress.Control.Requests > 20
		})
		assert.Positive(t, r.Progress.Usage.Canary.Memory)
		require.Len(t, controls(s), 1)
		control := controls(s)[0]
		assert.Equal(t, s.Inspect(s.Baseline[0], "{{.Image}}"), s.Inspect(control, "{{.Image}}"))
		assert.Contains(t, s.Inspect(control, "{{.Config.Env}}"), "CRON=off")
		assert.NotContains(t, s.Inspect(control, "{{range .NetworkSettings.Networks}}{{.Aliases}}{{end}}"), "shop")
		assert.Empty(t, s.Docker("port", control))

		s.Do(ending.verb, harness.Service)
		s.AwaitOutcome(id, ending.outcome)
		s.Serves(ending.version)
		s.Sluice("unblock", harness.Service, "v2") // a promotion blocks nothing
	}
	load.StopWhole()
}

func TestWithoutAControlLatencyOnlyPauses(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]harness.Options{
		"turned off": {Plan: briskPlan, Service: "control: false"},
		"lost":       {Plan: briskPlan},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.New(t, options)
			s.Load(100)
			id := s.Start(s.Image("v2"))
			s.AwaitTraffic(id)
			if name == "lost" {
				s.Docker("stop", controls(s)[0])
				s.AwaitEvent(id, "there is no control")
			} else {
				assert.Empty(t, controls(s))
			}
			s.Await(id, func(r api.Release) bool { return report(r, "latency-p50").Action == gate.Pause })
			s.Control(s.Canaries()[0], "LATENCY=300ms")
			s.AwaitPhase(id, release.Paused)
			s.Do("abort", harness.Service)
			s.AwaitOutcome(id, release.RolledBack)
			s.Serves("v1")
		})
	}
}

func TestAReleaseGoesOnWhenItsControlCannotStart(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Options{Baseline: "-", Service: "ready_timeout: 20s"})
	// A new process of v1 never gets ready, as when a migration has left it behind.
	old := s.Run("1", s.Image("v1", "STARTUP=1h"))
	harness.Eventually(t, func() error {
		reply := harness.Fetch(t.Context(), http.MethodPost, s.Sandbox.URL(old)+"/control?STARTUP=0s", "")
		return harness.Unless(reply.Status == http.StatusOK, "%v", reply)
	})
	s.Baseline, s.Options.Baseline = []string{old}, "container: "+old
	s.Up()
	load := s.Load(100)
	id := s.Start(s.Image("v2"))
	s.AwaitEvent(id, "there is no control")
	s.AwaitOutcome(id, release.Promoted)
	s.Serves("v2")
	load.StopWhole()
}

func TestANewErrorInTheLogPausesAndIsQuotedWithoutSecrets(t *testing.T) {
	t.Parallel()
	const secret = "hunter2&hunter2"
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("hunter2-token\n"), 0o600))
	s := harness.New(t, harness.Options{Plan: briskPlan, Run: []string{
		"--env", "DB_PASSWORD=" + secret, "--env", "LOG_LINE=ERROR no stock", "--volume", token + ":/run/secrets/token:ro",
	}})
	load := s.Load(50)
	id := s.Start(s.Image("v2"))
	s.Await(id, func(r api.Release) bool { return report(r, gate.Logs).Baseline.Bad > 50 })
	line, err := json.Marshal(map[string]string{"level": "error", "msg": "cannot sign in with hunter2-token or " + secret})
	require.NoError(t, err)
	s.Control(s.Canaries()[0], "LOG_LINE="+url.QueryEscape(string(line)))

	s.AwaitPhase(id, release.Paused)
	status := s.Do("status", id, "--json")
	assert.Regexp(t, `logged this \d+ times in \d+ requests, and the control 0 times in \d+: .* \[token\] or \[\$DB_PASSWORD\]`, status)
	assert.NotContains(t, status, "hunter2")

	harness.Eventually(t, func() error {
		before := load.Tally()
		load.AwaitAnswers("v1", 50)
		return harness.Unless(load.Tally().Answers["v2"] == before.Answers["v2"], "the paused canary still has traffic")
	})

	s.Do("resume", harness.Service)
	load.AwaitAnswers("v2", 10)
	s.Await(id, func(r api.Release) bool {
		return r.Phase == release.Baking && report(r, gate.Logs).Verdict == gate.Pass
	})
}

func TestALogThatCannotBeReadIsNamed(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: briskPlan, Run: []string{"--log-driver", "none"}})
	s.Load(50)
	r := s.Await(s.Start(s.Image("v2")), func(r api.Release) bool { return r.Progress.Usage.Canary.Memory > 0 })
	assert.Regexp(t, "not checked: .*logging driver none", report(r, gate.Logs).Detail)
}

func TestAVerdictQuotesTheErrorsThatOnlyTheCanaryLogged(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: harness.LongPlan})
	s.Load(100)
	id := s.Start(s.Image("v2"))
	s.AwaitTraffic(id)
	s.Control(s.Canaries()[0], "ERROR_RATE=1&LOG_LINE=ERROR+no+such+column:+currency")
	r := s.AwaitOutcome(id, release.RolledBack)
	assert.Regexp(t, `baseline 0/\d+\); only the canary logged: ERROR no such column: currency \(\d+×\)`, r.Reason)
}
