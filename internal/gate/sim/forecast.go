package sim

import (
	"fmt"
	"math"
	"sync"
	"time"

	"sluice/internal/gate"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// Forecast is how the errors gate would treat a plan under some traffic.
type Forecast struct {
	Rate      float64        `json:"rate"`
	ErrorRate float64        `json:"errorRate"`
	Plan      release.Plan   `json:"plan"`
	Steps     []StepForecast `json:"steps"`
	// Healthy and Regressions are absent if no step splits the traffic.
	Healthy     *Chance  `json:"healthy,omitempty"`
	Regressions []Chance `json:"regressions,omitempty"`
	// Routes holds the rarest of AllRoutes. RareRoutes of them would be missed more often than not.
	Routes     []Route `json:"routes,omitempty"`
	AllRoutes  int     `json:"allRoutes,omitempty"`
	RareRoutes int     `json:"rareRoutes,omitempty"`
}

// StepForecast is what one step would see.
type StepForecast struct {
	release.Step
	CanaryRequests float64 `json:"canaryRequests"`
	// ToMinRequests is how long the canary needs for the plan's min_requests.
	ToMinRequests timespan.Duration `json:"toMinRequests"`
	// Inconclusive is set when that is longer than the bake and max_wait together.
	Inconclusive bool `json:"inconclusive"`
}

// Chance sums up the simulated releases of one kind of canary.
type Chance struct {
	Name       string  `json:"name"`
	ErrorRate  float64 `json:"errorRate"`
	Bakes      int     `json:"bakes"`
	RolledBack float64 `json:"rolledBack"`
	// Median is absent if most are never rolled back.
	Median timespan.Duration `json:"median,omitempty"`
	Harm   float64           `json:"harm"`
}

// Plan forecasts a release. The rate must be above 0 and the error rate below 1. Routes come busiest first.
func Plan(plan release.Plan, rate, errorRate float64, routes ...Route) Forecast {
	f := Forecast{Rate: rate, ErrorRate: errorRate, Plan: plan, Steps: []StepForecast{}}
	healthy := Scenario{Rate: rate, ErrorRate: errorRate, PlannedBake: plan.BakeTime()}
	ended := false
	for _, step := range plan.Steps {
		share, bake := step.Percent/100, step.Bake.Std()
		good := max(rate*share*(1-errorRate), math.SmallestNonzeroFloat64)
		need := time.Duration(min(float64(plan.Required())/good*float64(time.Second), float64(never)))
		deadline := bake + plan.MaxWait.Or(release.DefaultMaxWait)
		f.Steps = append(f.Steps, StepForecast{step, rate * share * bake.Seconds(), timespan.Duration(need.Round(time.Second)), need > deadline})
		if length := min(max(bake, need), deadline); !ended && gate.Comparable(share) && length > 0 {
			healthy.Steps = append(healthy.Steps, Step{share, length})
		}
		ended = ended || need > deadline
	}
	if len(healthy.Steps) == 0 {
		return f
	}

	chances := canaries(errorRate)
	var running sync.WaitGroup
	for i := range chances {
		running.Go(func() {
			c, s := &chances[i], healthy
			s.Regression.ErrorRate = c.ErrorRate
			summary := s.Estimate()
			c.Bakes, c.RolledBack, c.Harm = summary.Bakes, summary.RolledBack, summary.Harm
			c.Median = timespan.Duration((summary.Median + time.Second - 1).Truncate(time.Second))
		})
	}
	f.forecastRoutes(healthy, routes)
	running.Wait()
	f.Healthy, f.Regressions = &chances[0], chances[1:]
	return f
}

// canaries lists a healthy one and then the regressions.
func canaries(errorRate float64) []Chance {
	list := []Chance{{Name: "healthy", ErrorRate: errorRate}}
	if errorRate == 0 {
		// No multiple of nothing is a regression.
		list = append(list, Chance{Name: "slight", ErrorRate: 0.01}, Chance{Name: "serious", ErrorRate: 0.1})
	}
	for _, times := range []float64{2, 3, 10} {
		if worse := times * errorRate; worse > 0 && worse < 1 {
			list = append(list, Chance{Name: fmt.Sprint(times, "×"), ErrorRate: worse})
		}
	}
	return append(list, Chance{Name: "total", ErrorRate: 1})
}
