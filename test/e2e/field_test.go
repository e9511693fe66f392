package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/field"
)

// These are the stories of make bench-field, on a short plan with a larger share and busier users.
func TestFieldStories(t *testing.T) {
	t.Parallel()
	stories, err := field.Choose("cpu", "single-page", "endpoint", "sessions", "few-browsers", "runtime", "leak", "traceback")
	require.NoError(t, err)
	// On busy cores, a canary that takes more CPU really is slower too.
	stories[0].Gates = "{warmup: 2s, actions: {latency-p50: notify, latency-p95: notify, latency-p99: notify, latency-routes: notify}}"
	options := field.Options{Plan: "{steps: [{percent: 30, bake: 70s}], min_requests: 50, hold: 2s}", Gates: "{warmup: 2s}", Pace: 1.5}
	for _, r := range field.Run(t, stories, options) {
		assert.Empty(t, r.Wrong(), "%s: %s", r.Service, r.Explanation)
	}
}
