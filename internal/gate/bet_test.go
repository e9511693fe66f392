package gate

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The bound on false rollbacks rests on this and on the stakes.
func TestNoWagerGainsOnAverageAgainstAToleratedCanary(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		share, ratio := rng.Float64(), rng.Float64()*toleratedRatio
		onCanary := share * ratio / (share*ratio + 1 - share)
		odds := new(odds).at(share)
		for i := range alternatives {
			require.LessOrEqual(t, onCanary*math.Exp(odds.canary[i])+(1-onCanary)*math.Exp(odds.baseline[i]), 1+1e-12)
		}
	}
}

func TestStakesRiseAndNeverPassOne(t *testing.T) {
	for watched, want := range map[time.Duration]float64{0: 0.5, time.Hour: 0.9, 2 * time.Hour: 0.95, 4 * time.Hour: 0.975} {
		assert.InDelta(t, want, stakeBy(watched, time.Hour), 1e-12)
	}
	last := 0.0
	for watched := time.Duration(0); watched < 100*time.Hour; watched += 7 * time.Minute {
		staked := stakeBy(watched, time.Hour)
		require.Greater(t, staked, last)
		require.Less(t, staked, 1.0)
		last = staked
	}
}

func TestWealthKeepsUnderItsCapAndStaysFinite(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	c := Comparison{Terms: Terms{Alpha: 1e-200, Gateways: 3}}
	count := func() Counts { return Counts{Bad: rng.Int64N(1 << rng.IntN(50)), Total: rng.Int64N(1000)} }
	for now := time.Duration(0); now < time.Hour; now += time.Second {
		c.Advance(Clock{Now: now, Watched: now, Settled: now})
		before := c.Bet.Wealth
		c.Observe(now, Sample{Share: rng.Float64(), Canary: count(), Baseline: count()})
		for i, wealth := range c.Bet.Wealth {
			require.LessOrEqual(t, wealth, c.Bet.Uncapped[i]*(1+1e-9))
			require.LessOrEqual(t, wealth, max(before[i], c.Bet.Past[0].Wealth[i]*maxGrowth))
		}
		_, err := json.Marshal(c)
		require.NoError(t, err)
	}
}

func TestAFewErrorsInMillionsAgainstNoneDoNotFire(t *testing.T) {
	c := Comparison{Terms: Terms{Alpha: ErrorsAlpha}}
	for now := time.Duration(0); now < time.Hour; now += time.Minute {
		c.Advance(Clock{Now: now, Watched: now, Settled: now})
		c.Observe(now, Sample{Share: 0.1, Canary: Counts{3, 1e6}, Baseline: Counts{0, 9e6}})
	}
	assert.Equal(t, Pass, c.Report(time.Hour).Verdict)
}
