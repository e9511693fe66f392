package release

import (
	"fmt"
	"math"
	"time"

	"sluice/internal/gate"
	"sluice/internal/plain"
)

// Missing lists the evidence that a step still lacks. A plan that asks for no requests waives that of
// the gates on the gateway's traffic, but not of full-load or those named in own.
func (p Progress) Missing(own func(gate string) bool) (needs []string) {
	if p.Served < p.MinRequests {
		needs = append(needs, fmt.Sprintf("%d more good responses from the canary (%d of %d)", p.MinRequests-p.Served, p.Served, p.MinRequests))
	}
	for _, g := range p.Gates {
		if g.Lacking() && (p.MinRequests > 0 || own(g.Name) || g.Name == gate.FullLoad) {
			needs = append(needs, g.Name+": "+g.Detail)
		}
	}
	return needs
}

// Passed reports whether the step's time has run and nothing is missing.
func (p Progress) Passed() bool { return p.Baked >= p.Bake && len(p.Needs) == 0 }

// Shortfall says that a rate of requests a second cannot give some step its requests within its bake
// time, and what would fit. It returns "" if every step fits.
func (p Plan) Shortfall(rate float64) string {
	needed := float64(p.Required())
	for _, step := range p.Steps {
		if rate*step.Percent/100*step.Bake.Std().Seconds() >= needed {
			continue
		}
		if rate == 0 {
			return fmt.Sprintf("the gateway has seen no recent traffic, and each step needs %d good responses. Send traffic through it", p.Required())
		}
		takes, limit := timeFor(needed, rate*step.Percent/100), step.Bake.Std()+p.MaxWait.Or(DefaultMaxWait)
		outlook := "so it will run past its bake of " + step.Bake.String()
		if takes > limit {
			outlook = "but gives up after " + plain.Span(limit)
		}
		return fmt.Sprintf("at %s requests a second, the %s step needs about %s to see %d good responses, %s. Give the service a plan with 50%% for %s",
			plain.Number(rate), plain.Percent(step.Percent), plain.Span(takes), p.Required(), outlook, plain.Span(timeFor(needed, rate/2)))
	}
	return ""
}

// timeFor is how long some requests take to come at a rate, rounded up.
func timeFor(requests, rate float64) time.Duration {
	seconds := min(requests/rate, 1e9)
	if seconds > 120 {
		seconds = 60 * math.Ceil(seconds/60)
	}
	return time.Duration(math.Ceil(seconds)) * time.Second
}
