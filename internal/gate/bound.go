package gate

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mathext"

	"sluice/internal/plain"
)

// RulesOut says how bad the canary could still be, so that a pass on thin traffic does not look like proof.
func RulesOut(canary, baseline Counts) string {
	rate := Percent(upperBound(canary))
	if baseline.Bad == 0 || baseline.Total == 0 || canary.Total == 0 {
		return fmt.Sprintf("canary rate at most %s (95%% confidence)", rate)
	}
	share := upperBound(Counts{Bad: canary.Bad, Total: canary.Bad + baseline.Bad})
	ratio := share / (1 - share) * float64(baseline.Total) / float64(canary.Total)
	return fmt.Sprintf("canary rate at most %s, and %.1f× the baseline's (95%% confidence)", rate, math.Ceil(ratio*10)/10)
}

// upperBound is the one-sided Clopper-Pearson limit.
func upperBound(c Counts) float64 {
	if c.Bad >= c.Total {
		return 1
	}
	return mathext.InvRegIncBeta(float64(c.Bad+1), float64(c.Total-c.Bad), 0.95)
}

// Percent writes a share from 0 to 1.
func Percent(share float64) string { return plain.Percent(100 * share) }
