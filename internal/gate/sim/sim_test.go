package sim_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice/internal/gate/sim"
	"sluice/internal/release"
)

func TestTimelineFollowsStepsAndFaults(t *testing.T) {
	s := sim.Scenario{
		ErrorRate: 0.01, Steps: []sim.Step{{Share: 0.1, Bake: 10}, {Share: 0.5, Bake: 10}},
		Outage: sim.Fault{ErrorRate: 0.3, At: 5, For: 7}, Regression: sim.Fault{ErrorRate: 0.2, At: 15},
	}
	assert.Equal(t, []sim.Span{
		{End: 5, Share: 0.1, Canary: 0.01, Baseline: 0.01},
		{End: 10, Share: 0.1, Canary: 0.3, Baseline: 0.3},
		{End: 12, Share: 0.5, Canary: 0.3, Baseline: 0.3},
		{End: 15, Share: 0.5, Canary: 0.01, Baseline: 0.01},
		{End: 20, Share: 0.5, Canary: 0.2, Baseline: 0.01},
	}, s.Timeline(rand.New(rand.NewPCG(1, 1))))
}

func TestTheEstimateAgreesWithExactBakes(t *testing.T) {
	// Slight and slow, so that most of it runs in batches.
	s := sim.Scenario{Rate: 200, ErrorRate: 0.005, Steps: []sim.Step{{Share: 0.1, Bake: 2 * time.Hour}}, Regression: sim.Fault{ErrorRate: 0.008}}
	rng := rand.New(rand.NewPCG(5, 5))
	var outcomes []sim.Outcome
	for range 300 {
		outcomes = append(outcomes, s.Bake(rng))
	}
	exact, estimate := sim.Summarise(outcomes), s.Estimate()
	assert.InEpsilon(t, exact.Harm, estimate.Harm, 0.15)
	assert.InDelta(t, exact.RolledBack, estimate.RolledBack, 0.05)
}

func TestFixedRuleMatchesTheTextbook(t *testing.T) {
	small := sim.FixedRule{Requests: 100, Threshold: 0.05, Consecutive: 2}
	assert.InDelta(t, 0.0527, small.Poisson(0.02), 0.00005)
	assert.InDelta(t, 0.00277, small.Fires(small.Poisson(0.02)), 0.000005)
	assert.InDelta(t, 0.00123, sim.FixedRule{Requests: 300, Threshold: 0.05}.Binomial(0.02), 0.000005)
	assert.EqualValues(t, 7, sim.FixedRule{Requests: 100, Threshold: 0.07}.Errors())
}

func TestAForecastSaysWhichStepsWaitOrCannotPass(t *testing.T) {
	f := sim.Plan(release.BuiltinPlans()["progressive"], 1, 0)
	assert.Equal(t, 100*time.Minute, f.Steps[0].ToMinRequests.Std())
	assert.True(t, f.Steps[0].Inconclusive)
	assert.False(t, f.Steps[1].Inconclusive)
	assert.Nil(t, sim.Plan(release.BuiltinPlans()["blue-green"], 100, 0.01).Healthy)
}

func TestAPlanShowsWhatItCatchesOnTheRarestRoutes(t *testing.T) {
	routes := []sim.Route{{Name: "GET /", Share: 0.9}, {Name: "GET /cart", Share: 0.09}, {Name: "POST /checkout", Share: 0.005}, {Name: "POST /refund", Share: 0.0002}}
	f := sim.Plan(release.BuiltinPlans()[release.DefaultPlan], 50, 0.01, routes...)
	assert.Equal(t, [3]int{3, 4, 1}, [3]int{len(f.Routes), f.AllRoutes, f.RareRoutes})
	assert.Less(t, f.Routes[0].RolledBack, 0.05)
	assert.InDelta(t, 22.5, f.Routes[1].CanaryRequests, 0.1)
	assert.Greater(t, f.Routes[1].RolledBack, 0.95)
}
