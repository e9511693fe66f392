package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

func awaitAnswer(t *testing.T, s *harness.Stack, version string) {
	t.Helper()
	harness.Eventually(t, func() error {
		reply := s.Get("/")
		return harness.Unless(reply.Header.Get("X-App-Version") == version, "the answer is %v", reply)
	})
}

func awaitService(t *testing.T, s *harness.Stack, name string) {
	t.Helper()
	harness.Eventually(t, func() error {
		_, err := s.Admin().Service(t.Context(), name)
		return err
	})
}

func TestARenamedServiceKeepsItsHostsHistoryBlocksAndRollbackTarget(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{})
	load, v3 := s.Load(100), s.Image("v3")
	first := s.AwaitOutcome(s.Start(s.Image("v2")), release.Promoted)
	s.Do("block", "app", "v3")

	assert.Contains(t, s.Edit("  app:", "  shop:\n\tport: ["), "nothing has changed")
	assert.Contains(t, s.Do("status"), "app", "the CLI still finds sluiced")
	s.Edit("\n\tport: [", "")
	awaitService(t, s, "shop")
	assert.Contains(t, s.Do("history", "shop"), first.ID)
	assert.Contains(t, s.Sluice("release", "shop", v3, "--version", "v3").Output(), "is blocked")
	assert.NotContains(t, s.Do("doctor"), "missing from sluice.yaml")

	// A restart finds a rename too.
	s.Sluiced.Stop()
	s.WriteConfig()
	s.Sluiced.Start()
	awaitService(t, s, "app")
	s.Do("rollback", "app")
	load.StopWhole()
	s.Docker("restart", s.Baseline[0])
	awaitAnswer(t, s, "v1")
}

func TestAServiceThatLeavesTheFileServesUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: harness.LongPlan})
	load, id := s.Load(100), s.Start(s.Image("v2"))
	s.AwaitTraffic(id)
	assert.Contains(t, s.Sluice("forget", "app").Output(), "has yet to end")

	content, err := os.ReadFile(s.ConfigFile)
	require.NoError(t, err)
	s.Edit(string(content[strings.Index(string(content), "services:"):]), "")
	assert.Contains(t, s.AwaitOutcome(id, release.Cancelled).Reason, "no longer has a service named app")
	s.Serves("v1")
	load.StopWhole()

	s.Sluiced.Stop()
	s.Sluiced.Start()
	s.Docker("rm", "--force", s.Baseline[0])
	s.Run("1", s.Name+":v1")
	awaitAnswer(t, s, "v1")
	assert.Contains(t, s.Do("doctor"), "app is missing from sluice.yaml")

	s.Do("forget", "app")
	assert.Equal(t, http.StatusNotFound, s.Get("/").Status)
	assert.NotContains(t, s.Do("doctor")+s.Do("history"), "app")
	assert.Equal(t, s.Baseline, s.Containers("status=running"))
	assert.ElementsMatch(t, []string{s.Name + ":v1", s.Name + ":v2"},
		strings.Fields(s.Docker("images", "--filter", "label="+s.Label, "--format", "{{.Repository}}:{{.Tag}}")))
}

func TestAReleaseKeepsItsSettingsAndOldOnesLoseTheirDetails(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: "{steps: [{percent: 30, bake: 1h}], hold: 0s}", Top: "ledger: {retention: 1s}"})
	load := s.Load(100)
	bad := s.Start(s.Image("v2"))
	s.AwaitTraffic(bad)
	s.Do("abort", "app")
	s.AwaitOutcome(bad, release.RolledBack)

	good := s.Start(s.Image("v3"))
	s.AwaitTraffic(good)
	s.Edit("plan: test", "plan: test\n    promotion: keep")
	s.Do("promote", "app")
	s.AwaitOutcome(good, release.Promoted)
	s.Serves("v3") // from the owner's container, as the settings at preflight asked
	s.Edit("promotion: keep", "")
	load.StopWhole()

	harness.Eventually(t, func() error {
		r, err := s.API().Release(t.Context(), bad, 0, 0)
		return harness.Unless(err == nil && len(r.Events) == 0 && r.CanaryLog == "", "%d events are left: %v", len(r.Events), err)
	})
	assert.NotEmpty(t, s.Await(good, func(api.Release) bool { return true }).Events, "the live version's release is kept")
	assert.Contains(t, s.Do("blocked"), "v2")
	s.Do("rollback", "app")
	s.Serves("v1")
}
