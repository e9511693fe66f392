package sim

import (
	"math/rand/v2"
	"slices"
	"time"
)

// Summary describes many simulated releases.
type Summary struct {
	Bakes int
	// These are shares from 0 to 1.
	RolledBack, Paused, Held float64
	// Median is the time by which half of all releases had been rolled back or paused, or 0 if they never were.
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
		if o.RolledBack || o.Paused {
			times = append(times, o.At)
		}
		switch {
		case o.RolledBack:
			s.RolledBack++
		case o.Paused:
			s.Paused++
		case o.Held:
			s.Held++
		}
	}
	slices.Sort(times)
	bakes := float64(s.Bakes)
	s.RolledBack, s.Paused, s.Held = s.RolledBack/bakes, s.Paused/bakes, s.Held/bakes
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
