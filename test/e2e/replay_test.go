package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/test/harness"
)

func TestAQuietServiceIsJudgedOnTheReadsThatCameBefore(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Service: "replay: true", Plan: "{steps: [{percent: 10, bake: 3s}], min_requests: 20, hold: 500ms}"})
	good := s.Image("v2")
	unsampled := s.Sluice("rehearse", "app", good)
	assert.Equal(t, 5, unsampled.Code, unsampled.Output())
	for i := range 3 {
		s.Get(fmt.Sprint("/orders/", i))
	}

	stopped := s.Sluice("rehearse", "app", s.Image("empty", "ERROR_RATE=1", "ERROR_STATUS=204"))
	assert.Equal(t, 3, stopped.Code)
	assert.Contains(t, stopped.Output(), "on GET /orders/{id} the canary answers an empty 204 in place of 200 text/plain")
	assert.NotContains(t, s.Do("blocked"), "empty")
	assert.Contains(t, s.Do("rehearse", "app", good), "0 live requests and 3 replayed reads; writes were not tried")
	s.Serves("v1")

	broken := s.AwaitOutcome(s.Start(s.Image("broken", "ERROR_RATE=1")), release.RolledBack)
	assert.Contains(t, broken.Reason, "replay-errors fired: on GET /")
	assert.Zero(t, broken.Step)
	assert.Contains(t, s.Do("blocked"), "broken")

	result := s.Release(good)
	require.Zero(t, result.Code, result.Output())
	assert.Regexp(t, `after 0 live requests and \d\d+ replayed reads; writes were not tried`, result.Output())
	s.Serves("v2")
}
