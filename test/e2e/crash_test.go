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

func TestAReleaseSurvivesKillingSluiced(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: "{steps: [{percent: 20, bake: 1h}], hold: 500ms}"})
	load := s.Load(100)

	id := s.Start(s.Image("v2"))
	before := s.AwaitTraffic(id)
	s.Sluiced.Kill()
	load.AwaitAnswers("v2", 30)
	s.Sluiced.Start()
	s.Await(id, func(r api.Release) bool { return r.Progress.Served >= before.Progress.Served+30 })
	s.Do("promote", "app")
	s.AwaitOutcome(id, release.Promoted)
	load.StopWhole()

	s.Load(100)
	id = s.Start(s.Image("v3"))
	s.AwaitTraffic(id)
	s.Sluiced.Kill()
	s.Control(s.Canaries()[0], "ERROR_RATE=1")
	s.AwaitGuard(gatewayapi.Tripped)
	s.Sluiced.Start()
	assert.Contains(t, s.AwaitOutcome(id, release.RolledBack).Reason, "errors fired")
	assert.Contains(t, s.Do("blocked"), "v3")
	s.Serves("v2")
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
	s.AwaitGuard(gatewayapi.Lapsed)
	assertShare(t, s, 0)
	s.Sluiced.Start()
	s.AwaitEvent(id, "the step begins again")
	load.AwaitAnswers("v2", 10)
	load.StopWhole()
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
	s.Serves("v1")
}

func TestNothingAutomaticStopsTheLastVersion(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: "{steps: [{percent: 10, bake: 1h}], max_wait: 2s}"})
	load := s.Load(100)
	id := s.Start(s.Image("v2"))
	s.AwaitTraffic(id)

	s.Docker("stop", s.Baseline[0])
	s.AwaitEvent(id, "no baseline instance can serve, so it stays")
	load.AwaitAnswers("v2", 50)
	s.Docker("start", s.Baseline[0])
	load.AwaitAnswers("v1", 10)
	assert.NotContains(t, s.Do("blocked"), "v2")
}
