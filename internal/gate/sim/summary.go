package sim

import (
	"math/rand/v2"
	"slices"
	"time"
)

// Summary describes many simulated releases.
type Summary struct {
	Bakes int
	// RolledBack is a share from 0 to 1.
	RolledBack float64
	// Median is the time by which half of all releases had been rolled back, or 0 if they never were.
	Median time.Duration
	// Harm is the mean over all releases, rolled back or not.
	Harm float64
}

// Summarise sums up outcomes.
func Summarise(outcomes []Outcome) Summary {
	s := Summary{Bakes: len(outcomes)}
	var times []time.Duration
	for _, o := range outcomes {
		s.Harm += o.Harm / float64(s.Bakes)
		if o.RolledBack {
			times = append(times, o.At)
		}
	}
	slices.Sort(times)
	s.RolledBack = float64(len(times)) / float64(s.Bakes)
	if half := (s.Bakes - 1) / 2; half < len(times) {
		s.Median = times[half]
	}
	return s
}

// These keep an estimate to about a tenth of a second, whatever the traffic.
const (
	mostBakes  = 2000
	mostWork   = 500_000
	exactSteps = 1000
)

// Estimate simulates as many releases as fit in a fixed amount of work.
func (s Scenario) Estimate() Summary {
	rng := rand.New(rand.NewPCG(1, 1))
	var outcomes []Outcome
	for work := 0; work < mostWork && len(outcomes) < mostBakes; {
		outcome := s.bake(rng, exactSteps)
		outcomes = append(outcomes, outcome)
		work += outcome.Work
	}
	return Summarise(outcomes)
}
