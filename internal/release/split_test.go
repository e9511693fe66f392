package release_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
)

func TestWeightsGiveTheShareForAnyReplicaCounts(t *testing.T) {
	for _, percent := range []float64{0.1, 0.5, 1, 5, 10, 12.5, 20, 33.3, 50, 75, 99} {
		for baselines := 1; baselines <= 60; baselines++ {
			for canaries := release.PoolSize(percent, baselines); canaries <= baselines && float64(canaries) <= percent*float64(baselines); canaries++ {
				b, c := release.Weights(percent, baselines, canaries, 1000)
				require.True(t, min(b, c) >= 1 && max(b, c) <= 1000, "%v%% of %d+%d: %d, %d", percent, baselines, canaries, b, c)
				require.InEpsilon(t, percent, 100*float64(c*canaries)/float64(c*canaries+b*baselines), 0.002)
			}
			assert.LessOrEqual(t, percent/float64(release.PoolSize(percent, baselines)), 100/float64(baselines)+1e-9)
		}
	}
	b, c := release.Weights(10, 1, 1, 1000)
	assert.Equal(t, [2]int{90, 10}, [2]int{b, c})
}
