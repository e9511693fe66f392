// Package e2e tells whole stories, with the real programs, Temporal and Docker.
package e2e

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

func TestGoodIsPromotedBadIsRolledBackAndThenRefused(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Replicas: 2})
	v2, v3 := s.Image("v2"), s.Image("v3", "ERROR_RATE=1")

	load := s.Load(100)
	result := s.Release(v2)
	require.Equal(t, 0, result.Code, result.Output())
	assert.Regexp(t, `promoted.*errors: canary rate at most`, result.Output())
	load.StopWhole()
	s.Serves("v2")
	assert.Equal(t, v2, s.Inspect(s.Baseline[0], "{{.Config.Image}}"))
	assert.Contains(t, s.Do("release", "app", v2), "already live")

	load = s.LoadOneAtATime(100)
	result = s.Release(v3)
	require.Equal(t, 3, result.Code, result.Output())
	assert.Contains(t, result.Output(), "errors fired")
	tally := load.Stop()
	assert.Equal(t, tally.Failed, tally.Failures["v3"], "only the canary may fail: %s", tally.FirstFailure)
	s.Serves("v2")
	assert.Contains(t, s.Do("review"), fmt.Sprintf("%d/%d", tally.Failed, tally.Failed), "the firing keeps its raw counts")

	s.Docker("tag", v3, s.Name+":v3-again")
	for _, image := range []string{v3, s.Name + ":v3-again"} {
		result = s.Release(image)
		assert.Equal(t, 4, result.Code)
		assert.Regexp(t, `is blocked.*errors fired.*sluice unblock app v3`, result.Output())
	}
	assert.Contains(t, s.Do("blocked"), "v3")
	assert.Equal(t, 2, strings.Count(s.Do("history"), "refused"))

	s.Do("unblock", "app", "v3", "--reason", "to see it fail again")
	s.Load(100)
	assert.Equal(t, 3, s.Release(v3).Code)
}

func TestABrokenCanaryServesFewErrors(t *testing.T) {
	t.Parallel()
	const releases = 3
	s := harness.New(t, harness.Options{Plan: harness.LongPlan})
	load := s.Load(200)
	for i := range releases {
		s.AwaitOutcome(s.Start(s.Image(fmt.Sprint("bad", i), "ERROR_RATE=1")), release.RolledBack)
	}
	tally := load.Stop()
	t.Logf("errors served per release: %.1f", float64(tally.Failed)/releases)
	assert.LessOrEqual(t, tally.Failed, 12*releases)
}

func TestTheSplitMatchesTheStep(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			t.Parallel()
			s := harness.New(t, harness.Options{Replicas: replicas, Plan: harness.LongPlan, Gates: "{warmup: 1h}"})
			id := s.Start(s.Image("v2"))
			s.AwaitPhase(id, release.Baking)
			assertShare(t, s, 10)

			s.Do("weight", "app", "50")
			s.Await(id, func(r api.Release) bool { return r.Percent == 50 })
			assertShare(t, s, 50)
			assert.Len(t, s.Canaries(), (replicas+1)/2, "no canary carries more than a baseline instance did")
		})
	}
}

// assertShare allows five standard deviations, which a right split misses once in a million runs.
func assertShare(t *testing.T, s *harness.Stack, percent float64) {
	t.Helper()
	const requests = 3000
	canary, p := 0, percent/100
	for range requests {
		if s.Get("/").Header.Get("X-App-Version") == "v2" {
			canary++
		}
	}
	assert.InDelta(t, requests*p, canary, 5*math.Sqrt(requests*p*(1-p)))
}
