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
	stories, err := field.Choose("assets", "single-page", "endpoint", "sessions", "few-browsers", "runtime", "cpu", "leak", "traceback")
	require.NoError(t, err)
	options := field.Options{Plan: "{steps: [{percent: 30, bake: 75s}], min_requests: 50, hold: 2s}", Gates: "{warmup: 2s}", Pace: 2}
	for _, r := range field.Run(t, stories, options) {
		assert.Empty(t, r.Wrong(), "%s: %s", r.Service, r.Explanation)
	}
}
