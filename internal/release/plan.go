package release

import (
	"slices"
	"time"

	"sluice/internal/timespan"
)

// Plan is the schedule of a release.
type Plan struct {
	Name  string `json:"name,omitempty" koanf:"-"`
	Steps []Step `json:"steps" koanf:"steps"`
	// MinRequests is how many good responses the canary must serve in each step. An explicit 0 lets
	// a step pass without traffic.
	MinRequests *int64 `json:"minRequests,omitempty" koanf:"min_requests"`
	// MaxWait is how long a step waits for evidence beyond its bake time.
	MaxWait timespan.Duration `json:"maxWait,omitempty" koanf:"max_wait"`
	// PauseIfInconclusive asks an operator, rather than ending the release, when MaxWait runs out.
	PauseIfInconclusive bool `json:"pauseIfInconclusive,omitempty" koanf:"pause_if_inconclusive"`
	// Hold is the time at 100% before the commit, with the baseline idle.
	Hold  *timespan.Duration `json:"hold,omitempty" koanf:"hold"`
	Hooks Hooks              `json:"hooks,omitzero" koanf:"hooks"`
	// Rehearsal is set by preflight, for a service that has replay on.
	Rehearsal Rehearsal `json:"rehearsal,omitempty" koanf:"-"`
}

// Rehearsal says whether the canary is tried on replayed requests before the first step, and what follows.
type Rehearsal string

// The kinds of rehearsal.
const (
	RehearseFirst Rehearsal = "first"
	RehearseOnly  Rehearsal = "only"
)

// Step gives the canary a share of traffic for a time.
type Step struct {
	Percent float64           `json:"percent" koanf:"percent"`
	Bake    timespan.Duration `json:"bake" koanf:"bake"`
	// Approval makes the release wait for an operator after this step has passed.
	Approval bool `json:"approval,omitempty" koanf:"approval"`
}

// Hooks names the server's configured hooks to run at each point.
type Hooks struct {
	Smoke           []string `json:"smoke,omitempty" koanf:"smoke"`
	Load            []string `json:"load,omitempty" koanf:"load"`
	BeforePromotion []string `json:"beforePromotion,omitempty" koanf:"before_promotion"`
}

// Point is where in a release a hook runs.
type Point string

// The points.
const (
	Smoke           Point = "smoke"
	Load            Point = "load"
	BeforePromotion Point = "before-promotion"
	// Rehearsing has no hook of the owner's.
	Rehearsing Point = "rehearsal"
)

// The values that a plan leaves out.
const (
	DefaultMinRequests = 300
	DefaultMaxWait     = time.Hour
	DefaultHold        = time.Minute
)

// Required is the number of good responses that each step needs.
func (p Plan) Required() int64 {
	if p.MinRequests == nil {
		return DefaultMinRequests
	}
	return *p.MinRequests
}

// HoldTime is the time at 100% before the commit.
func (p Plan) HoldTime() time.Duration {
	if p.Hold == nil {
		return DefaultHold
	}
	return p.Hold.Std()
}

// BakeTime is the sum of the steps' bakes.
func (p Plan) BakeTime() (total time.Duration) {
	for _, step := range p.Steps {
		total += step.Bake.Std()
	}
	return total
}

// DefaultPlan names the plan of a service that chooses none.
const DefaultPlan = "default"

// LowTrafficPlan names the plan that asks for an approval in place of a number of requests.
const LowTrafficPlan = "low-traffic"

// BuiltinPlans returns the plans that need no configuration.
func BuiltinPlans() map[string]Plan {
	const minute = timespan.Duration(time.Minute)
	return map[string]Plan{
		DefaultPlan: {Steps: []Step{{Percent: 10, Bake: 15 * minute}}},
		"progressive": {Steps: []Step{
			{Percent: 5, Bake: 5 * minute}, {Percent: 25, Bake: 5 * minute}, {Percent: 50, Bake: 5 * minute},
		}},
		LowTrafficPlan: {Steps: []Step{{Percent: 50, Bake: 15 * minute, Approval: true}}, MinRequests: new(int64(0))},
		"blue-green":   {MinRequests: new(int64(0)), Hold: new(15 * minute)},
	}
}

// MinPercent is the smallest share that a step may give the canary.
const MinPercent = 0.1

// NeedsApproval reports whether any step waits for an operator.
func (p Plan) NeedsApproval() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Approval })
}

// comparedTime is how long the plan bakes with both arms serving.
func (p Plan) comparedTime() (total time.Duration) {
	for _, step := range p.Steps {
		if step.Percent < 100 {
			total += step.Bake.Std()
		}
	}
	return total
}

// LargestSplit is the most that a step gives the canary while the baseline serves too. It is 0 if no step does.
func (p Plan) LargestSplit() (percent float64) {
	for _, step := range p.Steps {
		if step.Percent < 100 {
			percent = max(percent, step.Percent)
		}
	}
	return percent
}

// ComparedBefore is how long the plan bakes with both arms serving before a step, counted from 1.
func (p Plan) ComparedBefore(step int) time.Duration {
	p.Steps = p.Steps[:min(max(step-1, 0), len(p.Steps))]
	return p.comparedTime()
}

// WeakerThan names a safeguard of other that p lacks, or returns "".
func (p Plan) WeakerThan(other Plan) string {
	switch {
	case len(other.Steps) > 0 && (len(p.Steps) == 0 || p.Steps[0].Percent > other.Steps[0].Percent):
		return "it starts with more traffic"
	case p.comparedTime() < other.comparedTime() || p.BakeTime() < other.BakeTime():
		return "it bakes for less time"
	case p.BakeTime()+p.HoldTime() < other.BakeTime()+other.HoldTime():
		return "it commits sooner"
	case p.Required() < other.Required():
		return "it needs fewer requests"
	case other.NeedsApproval() && !p.NeedsApproval():
		return "it needs no approval"
	case len(p.Hooks.With(other.Hooks).All()) > len(p.Hooks.With(Hooks{}).All()):
		return "it leaves out a hook"
	}
	return ""
}

// All lists the hooks of every point.
func (h Hooks) All() []string { return slices.Concat(h.Smoke, h.Load, h.BeforePromotion) }

// With returns the hooks of both, each once.
func (h Hooks) With(more Hooks) Hooks {
	return Hooks{union(h.Smoke, more.Smoke), union(h.Load, more.Load), union(h.BeforePromotion, more.BeforePromotion)}
}

func union(a, b []string) (all []string) {
	for _, name := range slices.Concat(a, b) {
		if !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return all
}
