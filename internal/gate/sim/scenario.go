// Package sim runs the production errors gate on simulated traffic. The same seed gives the same result.
package sim

import (
	"math/rand/v2"
	"slices"
	"time"
)

// Step gives the canary a share of traffic, from 0 to 1, for a time.
type Step struct {
	Share float64
	Bake  time.Duration
}

// Fault raises an error rate for a time. The zero value is no fault.
type Fault struct {
	ErrorRate float64
	At, For   time.Duration
}

// Stalls strike each arm alone, at random moments that are on average Every apart.
type Stalls struct {
	ErrorRate  float64
	Every, For time.Duration
}

// Scenario is a release under Poisson traffic, with instant responses.
type Scenario struct {
	// Rate is in requests a second. ErrorRate is that of both arms when nothing is wrong.
	Rate, ErrorRate float64
	Steps           []Step
	// PlannedBake is what the gate is told. It defaults to the steps' total.
	PlannedBake time.Duration
	// Gateways share the traffic evenly. It defaults to one.
	Gateways int
	// Regression strikes the canary and lasts to the end. Outage strikes both arms.
	Regression, Outage Fault
	Stalls             Stalls
}

// Span is a stretch of time, from the end of the one before, in which nothing changes.
type Span struct {
	End   time.Duration
	Share float64
	// Canary and Baseline are the arms' error rates.
	Canary, Baseline float64
}

// Length is the steps' total.
func (s Scenario) Length() (total time.Duration) {
	for _, step := range s.Steps {
		total += step.Bake
	}
	return total
}

// Planned is the bake time that the gate is told.
func (s Scenario) Planned() time.Duration {
	if s.PlannedBake > 0 {
		return s.PlannedBake
	}
	return s.Length()
}

// Timeline draws the stalls and lays out one release.
func (s Scenario) Timeline(rng *rand.Rand) []Span {
	length := s.Length()
	regression := s.Regression
	regression.For = length
	canary := append(s.Stalls.draw(rng, length), s.Outage, regression)
	baseline := append(s.Stalls.draw(rng, length), s.Outage)

	var changes []time.Duration
	for _, fault := range slices.Concat(canary, baseline) {
		changes = append(changes, fault.At, fault.At+fault.For)
	}
	slices.Sort(changes)

	var spans []Span
	var now, stepEnd time.Duration
	for _, step := range s.Steps {
		for stepEnd += step.Bake; now < stepEnd; now = spans[len(spans)-1].End {
			end := stepEnd
			if i, _ := slices.BinarySearch(changes, now+1); i < len(changes) {
				end = min(end, changes[i])
			}
			spans = append(spans, Span{end, step.Share, s.errorRate(canary, now), s.errorRate(baseline, now)})
		}
	}
	return spans
}

func (s Scenario) errorRate(faults []Fault, now time.Duration) float64 {
	rate := s.ErrorRate
	for _, fault := range faults {
		if now >= fault.At && now < fault.At+fault.For {
			rate = max(rate, fault.ErrorRate)
		}
	}
	return rate
}

func (s Stalls) draw(rng *rand.Rand, length time.Duration) (faults []Fault) {
	if s.Every == 0 {
		return nil
	}
	for at := Wait(rng, 1/s.Every.Seconds()); at < length; at += Wait(rng, 1/s.Every.Seconds()) {
		faults = append(faults, Fault{s.ErrorRate, at, s.For})
	}
	return faults
}

// Blame is the part of a canary error at some moment that is due to the regression.
func (s Scenario) Blame(at time.Duration) float64 {
	if at < s.Regression.At || s.Regression.ErrorRate <= s.ErrorRate {
		return 0
	}
	return 1 - s.ErrorRate/s.Regression.ErrorRate
}

// never is later than any bake ends, and safe to add to.
const never = time.Duration(1 << 61)

// Wait draws the time to the next event of a Poisson process.
func Wait(rng *rand.Rand, perSecond float64) time.Duration {
	return time.Duration(min(rng.ExpFloat64()/perSecond*float64(time.Second), float64(never)))
}
