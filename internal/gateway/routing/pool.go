package routing

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync/atomic"
)

// Pool is the instances among which one request is assigned.
type Pool struct {
	instances []Instance
	members   []int
	// bounds holds the running total of the members' shares.
	bounds []uint64
	// groups holds, for each member, those of its version. Controls are a group of their own.
	groups           [][]int
	baseline, canary []int
	share, duel      float64
	split            bool
	roundRobin       bool
	turn             atomic.Uint64
}

func (p Policy) pool(s sieve) *Pool {
	pool := &Pool{instances: s.instances, roundRobin: p.RoundRobin && p.tied(s.kept())}
	for i, reason := range s.reasons {
		if reason == "" {
			pool.members = append(pool.members, i)
		}
	}
	// With the canary first and the control last, a rising share only ever gains clients for either.
	rank := func(i int) string {
		switch in := s.instances[i]; {
		case in.Control:
			return "\xff"
		case in.Version != p.Canary:
			return in.Version
		}
		return ""
	}
	slices.SortStableFunc(pool.members, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })

	var controls []int
	for rest := pool.members; len(rest) > 0; {
		size := slices.IndexFunc(rest, func(i int) bool { return rank(i) != rank(rest[0]) })
		if size < 0 {
			size = len(rest)
		}
		group, in := rest[:size], s.instances[rest[0]]
		switch {
		case in.Control:
			controls = group
		case in.Version == p.Canary:
			pool.canary = group
		case in.Version == p.Baseline:
			pool.baseline = group
		}
		pool.split = pool.split || len(pool.groups) > 0
		pool.groups, rest = append(pool.groups, slices.Repeat([][]int{group}, size)...), rest[size:]
	}
	pool.divide(controls)
	return pool
}

func (p *Pool) weight(group []int, counts func(Instance) bool) (sum float64) {
	for _, i := range group {
		if counts(p.instances[i]) {
			sum += float64(p.instances[i].Weight)
		}
	}
	return sum
}

// divide gives each member its share. Each control has that of one canary, out of the baseline's.
func (p *Pool) divide(controls []int) {
	// Shares are whole numbers, so they are scaled up enough for a third of one weight to be exact to a millionth.
	const scale = 1 << 20
	all := func(Instance) bool { return true }
	canary, baseline := p.weight(p.canary, all), p.weight(p.baseline, all)
	var lent float64
	if len(controls) > 0 {
		lent = min(baseline, canary/float64(len(p.canary))*float64(len(controls)))
		peers := p.weight(p.canary, func(in Instance) bool { return !in.Late })
		p.duel = peers / (peers + lent)
	}
	if canary > 0 {
		p.share = canary / (canary + baseline)
	}
	var total uint64
	for at, i := range p.members {
		weight := float64(p.instances[i].Weight)
		if p.instances[i].Control {
			weight = lent / float64(len(controls))
		} else if lent > 0 && p.groups[at][0] == p.baseline[0] {
			weight *= 1 - lent/baseline
		}
		total += uint64(math.Round(weight * scale))
		p.bounds = append(p.bounds, total)
	}
}

// Empty reports whether no instance can take the request.
func (p *Pool) Empty() bool { return len(p.members) == 0 }

// Split reports whether the pool holds more than one version.
func (p *Pool) Split() bool { return p.split }

// CanaryShare is the chance that a request which goes to one of the two arms goes to the canary.
func (p *Pool) CanaryShare() float64 { return p.share }

// DuelShare is the same between the control and the canaries that are as old as it, or 0 if there is no control.
func (p *Pool) DuelShare() float64 { return p.duel }

// Share is the chance that Pick returns the instance.
func (p *Pool) Share(instance int) float64 {
	i := slices.Index(p.members, instance)
	if i < 0 {
		return 0
	}
	weight := p.bounds[i]
	if i > 0 {
		weight -= p.bounds[i-1]
	}
	return float64(weight) / float64(p.bounds[len(p.bounds)-1])
}

// Pick chooses an instance from a pool that is not empty.
func (p *Pool) Pick() int {
	if p.roundRobin {
		return p.members[p.turn.Add(1)%uint64(len(p.members))]
	}
	return p.At(rand.Uint64())
}

// At returns the instance whose share covers position, a point in the range of uint64.
func (p *Pool) At(position uint64) int { return p.members[p.covering(position)] }

func (p *Pool) covering(position uint64) int {
	point, _ := bits.Mul64(position, p.bounds[len(p.bounds)-1])
	at, _ := slices.BinarySearch(p.bounds, point+1)
	return at
}

// Place returns a sticky client's instance. Its position picks the version, and rendezvous hashing the
// instance, so that a change of weights or of another instance moves it no more than it must.
func (p *Pool) Place(c Client) int {
	group := p.groups[p.covering(c.Position)]
	switch {
	case len(p.canary) == 0 || len(p.baseline) == 0:
	case c.Seat == Recruited:
		group = p.canary
	case c.Seat == SentBack:
		group = p.baseline
	}
	if len(group) == 1 {
		return group[0]
	}
	best, highest := group[0], math.Inf(-1)
	for _, i := range group {
		uniform := (float64(Mix(c.Position, p.instances[i].Seed)>>11) + 1) / (1 << 53)
		if score := math.Log(uniform) / float64(p.instances[i].Weight); score > highest {
			best, highest = i, score
		}
	}
	return best
}
