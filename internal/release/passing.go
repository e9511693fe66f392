package release

import (
	"fmt"
	"math"
	"slices"
	"time"

	"sluice/internal/gate"
	"sluice/internal/plain"
)

// Missing lists the evidence that a step still lacks. If the plan asks for no requests, or replays stand in for them,
// the step does not wait for the gates on live traffic. It always waits for full-load, and for each gate that own accepts.
func (p Progress) Missing(own func(gate string) bool) (needs []string) {
	served, replayed := p.Served, p.restsOnReplays()
	if replayed {
		served += p.Replays.Served
	}
	if served < p.MinRequests {
		needs = append(needs, fmt.Sprintf("%d more good responses from the canary (%d of %d)", p.MinRequests-served, served, p.MinRequests))
	}
	if p.Replays.Doubtful && p.MinRequests > 0 {
		needs = append(needs, "more replays, to tell from chance what the last ones showed")
	}
	for _, g := range p.Gates {
		if g.Lacking() && (p.MinRequests > 0 && !replayed || own(g.Name) || g.Name == gate.FullLoad) {
			needs = append(needs, g.Name+": "+g.Detail)
		}
	}
	return needs
}

// leaning is the evidence, as odds against chance, from which a gate's suspicion keeps replays from passing a step.
const leaning = 20

// restsOnReplays reports whether replays stand in for the live traffic that a step lacks. Replays cover only reads,
// so they do not count while a gate on live traffic suspects the canary.
func (p Progress) restsOnReplays() bool {
	leans := func(g gate.Report) bool {
		return g.Tier == gate.Statistical && g.Action != gate.Notify && g.Evidence >= leaning
	}
	return p.Served < p.MinRequests && p.Replays.Served > 0 && !p.Replays.Doubtful && !slices.ContainsFunc(p.Gates, leans)
}

// Evidence counts the canary's live and replayed requests apart, and says what replays leave out.
func (p Progress) Evidence() string {
	untried := "writes were not tried"
	if p.Canary.Requests > 0 {
		untried += ", unless users sent some"
	}
	return fmt.Sprintf("%d live requests and %d replayed reads; %s", p.Canary.Requests, p.Replays.Canary.Total, untried)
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
			return fmt.Sprintf("the gateway has seen no recent traffic, and each step needs %d good responses. Send traffic through it",
				p.Required())
		}
		takes, limit := timeFor(needed, rate*step.Percent/100), step.Bake.Std()+p.MaxWait.Or(DefaultMaxWait)
		outlook := "so it will run past its bake of " + step.Bake.String()
		if takes > limit {
			outlook = "but gives up after " + plain.Span(limit)
		}
		return fmt.Sprintf("at %s requests a second, the %s step needs about %s to see %d good responses, %s. "+
			"Give the service a plan with 50%% for %s",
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
