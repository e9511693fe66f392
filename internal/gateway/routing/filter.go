package routing

import (
	"slices"
	"time"
)

// Condition is how fit an instance is for traffic.
type Condition int

// The conditions. Only the first three get requests.
const (
	Healthy Condition = iota
	Degraded
	// Stalled instances are too slow for their checks. A request is better off waiting for one than being refused.
	Stalled
	Down
	Draining
)

// Instance is what routing knows about one instance.
type Instance struct {
	Version   string
	Region    string
	Condition Condition
	Weight    int
	// Overridden is set when someone chose Weight, so that no tie rule may overrule it.
	Overridden bool
	// Standby instances serve only while nothing else can.
	Standby bool
	Ping    time.Duration
	// Control marks a fresh copy of the baseline, and Late a canary that is younger than that.
	Control, Late bool
	// Seed is the same for an instance in every table and on every gateway.
	Seed uint64
}

// Policy is a service's routing settings.
type Policy struct {
	DefaultVersion string
	// Strict refuses a pin that matches no routable version, rather than ignoring it.
	Strict        bool
	Region        string
	Neighbours    []string
	PingTolerance time.Duration
	RoundRobin    bool
	// Baseline and Canary name the arms of a release in progress.
	Baseline, Canary string
}

// Reason says why an instance gets no share of a request. It is empty for one that does.
type Reason string

// The reasons, in the order in which the rules apply.
const (
	IsDraining   Reason = "it is draining"
	IsDown       Reason = "it is not passing its health check"
	ZeroWeight   Reason = "its weight is 0"
	NoSplit      Reason = "it is a control, which has traffic only beside a baseline and a canary"
	OnStandby    Reason = "the guard holds it back while another version can serve"
	IsDegraded   Reason = "it is degraded and another instance is healthy"
	NotPinned    Reason = "the request pins another version"
	NotDefault   Reason = "the request pins no routable version and another is the default"
	FartherAway  Reason = "another instance is in a nearer region"
	SlowerToPing Reason = "its ping is outside the tolerance"
)

// sieve narrows a service's instances rule by rule, and remembers which rule removed each.
type sieve struct {
	instances []Instance
	reasons   []Reason
}

func (s sieve) kept() (kept []Instance) {
	for i, in := range s.instances {
		if s.reasons[i] == "" {
			kept = append(kept, in)
		}
	}
	return kept
}

func (s sieve) require(reason Reason, ok func(Instance) bool) {
	for i, in := range s.instances {
		if s.reasons[i] == "" && !ok(in) {
			s.reasons[i] = reason
		}
	}
}

// prefer is require, unless that would leave nothing. It reports whether the rule applied.
func (s sieve) prefer(reason Reason, ok func(Instance) bool) bool {
	if !slices.ContainsFunc(s.kept(), ok) {
		return false
	}
	s.require(reason, ok)
	return true
}

// sift applies every rule for a request with the given pin.
func (p Policy) sift(instances []Instance, pin string) sieve {
	s := sieve{instances, make([]Reason, len(instances))}
	s.require(IsDraining, func(in Instance) bool { return in.Condition != Draining })
	s.require(IsDown, func(in Instance) bool { return in.Condition != Down })
	s.require(ZeroWeight, func(in Instance) bool { return in.Weight > 0 })
	s.require(NoSplit, func(in Instance) bool { return !in.Control })
	s.prefer(IsDown, func(in Instance) bool { return in.Condition != Stalled })
	s.prefer(OnStandby, func(in Instance) bool { return !in.Standby })
	s.prefer(IsDegraded, func(in Instance) bool { return in.Condition == Healthy })

	pinned := func(in Instance) bool { return Matches(pin, in.Version) }
	if pin != "" && p.Strict {
		s.require(NotPinned, pinned)
	} else if !s.prefer(NotPinned, pinned) {
		s.prefer(NotDefault, func(in Instance) bool { return Matches(p.DefaultVersion, in.Version) })
	}

	if !s.prefer(FartherAway, func(in Instance) bool { return Tier(p.Region, p.Neighbours, in.Region) == Local }) {
		s.prefer(FartherAway, func(in Instance) bool { return Tier(p.Region, p.Neighbours, in.Region) == Neighbour })
	}

	if kept := s.kept(); p.PingTolerance > 0 && p.tied(kept) {
		best := kept[0].Ping
		for _, in := range kept {
			best = min(best, in.Ping)
		}
		s.require(SlowerToPing, func(in Instance) bool { return in.Ping <= best+p.PingTolerance })
	}
	p.admitControls(s)
	return s
}

// admitControls comes last, so that a control never pushes out the baseline that it borrows from.
func (p Policy) admitControls(s sieve) {
	kept := s.kept()
	has := func(version string) bool {
		return slices.ContainsFunc(kept, func(in Instance) bool { return in.Version == version })
	}
	if !has(p.Baseline) || !has(p.Canary) {
		return
	}
	for i, in := range s.instances {
		if s.reasons[i] == NoSplit && in.Version == p.Baseline && in.Condition <= Degraded {
			s.reasons[i] = ""
		}
	}
}

// tied reports whether weights leave the choice open. With a canary among the candidates they
// never do: ping could starve it, and the gates need a random draw.
func (p Policy) tied(candidates []Instance) bool {
	return len(candidates) > 0 && !slices.ContainsFunc(candidates, func(in Instance) bool {
		return in.Overridden || in.Weight != candidates[0].Weight || in.Version == p.Canary
	})
}

// The region tiers, nearest first.
const (
	Local = iota
	Neighbour
	Remote
)

// Tier ranks a region as seen from a gateway. Where either side names no region, it is local.
func Tier(gateway string, neighbours []string, region string) int {
	switch {
	case gateway == "" || region == "" || region == gateway:
		return Local
	case slices.Contains(neighbours, region):
		return Neighbour
	default:
		return Remote
	}
}
