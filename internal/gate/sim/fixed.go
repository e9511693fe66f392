package sim

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// FixedRule is the trigger that people write by hand: roll back when the canary's error rate in a
// window reaches Threshold, in Consecutive windows running.
type FixedRule struct {
	// Requests is how many the canary gets in a window.
	Requests    int64
	Threshold   float64
	Consecutive int
}

// Errors is the fewest in a window that breach the rule.
func (r FixedRule) Errors() int64 {
	// 0.07 × 100 is a hair over 7 in floating point.
	return max(1, int64(math.Ceil(r.Threshold*float64(r.Requests)-1e-9)))
}

// Binomial is the chance that a window of exactly Requests breaches the rule.
func (r FixedRule) Binomial(errorRate float64) float64 {
	if r.Errors() > r.Requests {
		return 0
	}
	return mathext.RegIncBeta(float64(r.Errors()), float64(r.Requests-r.Errors()+1), errorRate)
}

// Poisson is the chance of that many errors when requests arrive at random, Requests on average.
func (r FixedRule) Poisson(errorRate float64) float64 {
	return mathext.GammaIncReg(float64(r.Errors()), float64(r.Requests)*errorRate)
}

// Fires is the chance that the rule is met at a given window, from the chance that one breaches.
func (r FixedRule) Fires(breach float64) float64 { return math.Pow(breach, float64(r.Consecutive)) }
