package sim

import (
	"math/rand/v2"
	"sort"
	"time"

	"sluice/internal/gate"
)

const (
	// rarest is how many routes a forecast shows.
	rarest     = 3
	routeBakes = 200
)

// Route is a route's part of a service's traffic, and what a plan would make of its failing outright.
type Route struct {
	Name           string  `json:"name"`
	Share          float64 `json:"share"`
	CanaryRequests float64 `json:"canaryRequests"`
	RolledBack     float64 `json:"rolledBack"`
}

// forecastRoutes takes the routes with the busiest first.
func (f *Forecast) forecastRoutes(s Scenario, routes []Route) {
	// A route's stake depends on how many have had an error before it.
	earlier := min(len(routes)-1, int(s.Rate*s.ErrorRate*s.Length().Seconds()/2))
	forecast := func(r Route) Route {
		route, rng := s, rand.New(rand.NewPCG(1, 1))
		route.Rate *= r.Share
		for _, step := range s.Steps {
			r.CanaryRequests += route.Rate * step.Share * step.Bake.Seconds()
		}
		for range routeBakes {
			if route.catchesOutright(rng, gate.RouteErrorsAlpha*gate.RoutePart(earlier, len(routes)+1)) {
				r.RolledBack++
			}
		}
		r.RolledBack /= routeBakes
		return r
	}
	f.AllRoutes = len(routes)
	f.RareRoutes = len(routes) - sort.Search(len(routes), func(i int) bool { return forecast(routes[i]).RolledBack < 0.5 })
	for i := len(routes) - 1; i >= max(0, len(routes)-rarest); i-- {
		f.Routes = append(f.Routes, forecast(routes[i]))
	}
}

// catchesOutright runs one route's traffic through its comparison, with a canary that fails all of it.
func (s Scenario) catchesOutright(rng *rand.Rand, alpha float64) bool {
	c := gate.Comparison{Terms: gate.Terms{Alpha: alpha, PlannedBake: s.Planned(), Every: true}}
	var now, end time.Duration
	for _, step := range s.Steps {
		for end += step.Bake; now < end && !c.Failed; {
			// Waiting out the cap's window each time bounds the work on a busy route.
			gap := min(Wait(rng, s.Rate*step.Share), end-now)
			next := min(end, now+max(gap, gate.Window))
			baseline := s.Rate * (1 - step.Share) * gap.Seconds()
			sample := gate.Sample{Share: step.Share}
			if next < end {
				sample.Canary = gate.Counts{Bad: 1, Total: 1}
			}
			// The bet opens at the first failure.
			if c.Canary.Bad > 0 {
				sample.Baseline.Bad = Poisson(rng, baseline*s.ErrorRate)
				sample.Baseline.Total = sample.Baseline.Bad + Poisson(rng, baseline*(1-s.ErrorRate))
			}
			c.Advance(gate.Clock{Now: next - gate.Window, Watched: next})
			c.Advance(gate.Clock{Now: next, Watched: next})
			c.Observe(next, sample)
			c.Advance(gate.Clock{Now: next, Watched: next, Settled: next})
			now = next
		}
	}
	return c.Failed
}
