package release

import (
	"fmt"
	"math"
	"time"

	"sluice/internal/gate"
	"sluice/internal/plain"
)

// Missing lists the evidence that a step still lacks. A plan that asks for no requests waives that of
// the gates on the gateway's traffic, but not of those named in own.
func (p Progress) Missing(own func(gate string) bool) (needs []string) {
	if p.Served < p.MinRequests {
		needs = append(needs, fmt.Sprintf("%d more good responses from the canary (%d of %d)", p.MinRequests-p.Served, p.Served, p.MinRequests))
	}
	for _, g := range p.Gates {
		if g.Verdict == gate.NoEvidence && g.Action != gate.Notify && (p.MinRequests > 0 || own(g.Name)) {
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
	for _, step := range p.Steps {
		needed, bake := float64(p.Required()), step.Bake.Std().Seconds()
		if rate*step.Percent/100*bake >= needed {
			continue
		}
		if rate == 0 {
			return fmt.Sprintf("the gateway has seen no recent traffic, and each step needs %d good responses. Send traffic through it, or use the plan low-traffic", p.Required())
		}
		at := func(percent float64) string {
			seconds := min(needed/(rate*percent/100), 1e9)
			if seconds > 120 {
				seconds = 60 * math.Ceil(seconds/60)
			}
			return plain.Span(time.Duration(math.Ceil(seconds)) * time.Second)
		}
		advice := fmt.Sprintf("A step of 50%% for %s would fit, or use the plan low-traffic", at(50))
		return fmt.Sprintf("at %s requests a second, the %s step needs about %s to see %d good responses, and bakes for %s. %s",
			plain.Number(rate), plain.Percent(step.Percent), at(step.Percent), p.Required(), step.Bake, advice)
	}
	return ""
}
