package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	gatewayapi "sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

func awaitGuard(t *testing.T, s *harness.Stack, state gatewayapi.GuardState) {
	t.Helper()
	harness.Eventually(t, func() error {
		guard, err := s.Admin().Guard(t.Context(), "app", 0, 0)
		return harness.Unless(guard.State == state, "the guard is %q: %v", guard.State, err)
	})
}

func awaitAnswers(t *testing.T, load *harness.Load, version string, more int) {
	t.Helper()
	want := load.Tally().Answers[version] + more
	harness.Eventually(t, func() error {
		return harness.Unless(load.Tally().Answers[version] >= want, "%s has not answered %d requests", version, want)
	})
}

func TestAReleaseSurvivesKillingSluiced(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: "{steps: [{percent: 20, bake: 1h}], hold: 500ms}"})
	load := s.Load(100)

	id := s.Start(s.Image("v2"))
	before := s.AwaitTraffic(id)
	s.Sluiced.Kill()
	awaitAnswers(t, load, "v2", 30)
	s.Sluiced.Start()
	s.Await(id, func(r api.Release) bool { return r.Progress.Served >= before.Progress.Served+30 })
	s.Do("promote", "app")
	s.AwaitOutcome(id, release.Promoted)
	noFailures(t, load)

	s.Load(100)
	id = s.Start(s.Image("v3"))
	s.AwaitTraffic(id)
	s.Sluiced.Kill()
	s.Control(s.Canaries()[0], "ERROR_RATE=1")
	awaitGuard(t, s, gatewayapi.Tripped)
	s.Sluiced.Start()
	assert.Contains(t, s.AwaitOutcome(id, release.RolledBack).Reason, "errors fired")
	assert.Contains(t, s.Do("blocked"), "v3")
	serves(t, s, "v2")
}

func TestWeightsSurviveKillingTheGateway(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: harness.LongPlan, Gates: "{warmup: 1h}"})
	id := s.Start(s.Image("v2"))
	s.AwaitPhase(id, release.Baking)
	s.Sluiced.Kill() // so that nothing can put the weights back
	before, err := s.Admin().Weights(t.Context(), "app")
	require.NoError(t, err)

	s.Gateway.Kill()
	s.Gateway.Start()
	s.AwaitInstances(2)
	after, err := s.Admin().Weights(t.Context(), "app")
	require.NoError(t, err)
	assert.Equal(t, before, after)
	assertShare(t, s, 10)
}

func TestAnUnwatchedCanaryLosesItsTrafficUntilTheStepBeginsAgain(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: harness.LongPlan, Service: "lease: 4s"})
	load := s.Load(100)
	id := s.Start(s.Image("v2"))
	s.AwaitTraffic(id)

	s.Sluiced.Kill()
	awaitGuard(t, s, gatewayapi.Lapsed)
	assertShare(t, s, 0)
	s.Sluiced.Start()
	s.AwaitEvent(id, "the step begins again")
	awaitAnswers(t, load, "v2", 10)
	noFailures(t, load)
}

func TestARestartOfEverythingBlocksNothing(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: harness.LongPlan})
	load := s.Load(100)
	id := s.Start(s.Image("v2"))
	s.AwaitTraffic(id)
	load.Stop()

	s.Sluiced.Kill()
	s.Gateway.Kill()
	s.Docker("kill", s.Baseline[0], s.Canaries()[0])
	s.Docker("start", s.Baseline[0])
	s.Gateway.Start()
	s.Sluiced.Start()

	assert.Contains(t, s.AwaitOutcome(id, release.Failed).Reason, "host or Docker restarted")
	assert.NotContains(t, s.Do("blocked"), "v2")
	s.AwaitInstances(1)
	serves(t, s, "v1")
}

func TestNothingAutomaticStopsTheLastVersion(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: "{steps: [{percent: 10, bake: 1h}], max_wait: 2s}"})
	load := s.Load(100)
	id := s.Start(s.Image("v2"))
	s.AwaitTraffic(id)

	s.Docker("stop", s.Baseline[0])
	s.AwaitEvent(id, "no baseline instance can serve, so it stays")
	awaitAnswers(t, load, "v2", 50)
	s.Docker("start", s.Baseline[0])
	awaitAnswers(t, load, "v1", 10)
	assert.NotContains(t, s.Do("blocked"), "v2")
}
