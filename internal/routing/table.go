package routing

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync/atomic"
)

// Table holds the candidates for every request that a service can get. It never changes: a new
// weight or health state makes a new one. Instances are known by their index in Compile's input.
type Table struct {
	policy    Policy
	instances []Instance
	unpinned  *Pool
	pinned    map[string]*Pool
}

// Compile applies the routing rules ahead of time, once for each pin that can match.
func Compile(policy Policy, instances []Instance) *Table {
	t := &Table{policy: policy, instances: instances, pinned: map[string]*Pool{}}
	t.unpinned = policy.pool(policy.sift(instances, ""))
	for _, in := range instances {
		for _, pin := range []string{in.Version, majorPin(in.Version)} {
			if _, done := t.pinned[pin]; done || pin == "" {
				continue
			}
			pool := policy.pool(policy.sift(instances, pin))
			if slices.Equal(pool.members, t.unpinned.members) {
				pool = t.unpinned
			}
			t.pinned[pin] = pool
		}
	}
	return t
}

var noPool = &Pool{}

// Pool returns the candidates for a request with the given pin, which may be "".
func (t *Table) Pool(pin string) *Pool {
	if pin == "" {
		return t.unpinned
	}
	if pool, ok := t.pinned[pin]; ok {
		return pool
	}
	if t.policy.Strict {
		return noPool
	}
	return t.unpinned
}

// PoolWithout is Pool as if the excluded instances were down. Unlike Pool it allocates: it is for retries.
func (t *Table) PoolWithout(pin string, excluded func(instance int) bool) *Pool {
	instances := slices.Clone(t.instances)
	// Standby gives way only to what health checks say, never to one request's bad luck.
	reasons := t.Explain(pin)
	for i := range instances {
		if excluded(i) || reasons[i] == OnStandby {
			instances[i].Condition = Down
		}
	}
	return t.policy.pool(t.policy.sift(instances, pin))
}

// Explain says for each instance why a request with the given pin cannot reach it.
func (t *Table) Explain(pin string) []Reason { return t.policy.sift(t.instances, pin).reasons }

// Pool is the instances among which one request is assigned.
type Pool struct {
	members []int
	// bounds holds the running total of the members' weights.
	bounds           []uint64
	baseline, canary int
	split            bool
	roundRobin       bool
	turn             atomic.Uint64
}

func (p Policy) pool(s sieve) *Pool {
	pool := &Pool{roundRobin: p.RoundRobin && p.tied(s.kept())}
	for i, reason := range s.reasons {
		if reason == "" {
			pool.members = append(pool.members, i)
		}
	}
	// With the canary first and each version in one piece, a rising share only ever gains clients.
	rank := func(i int) string {
		if version := s.instances[i].Version; version != p.Canary {
			return version
		}
		return ""
	}
	slices.SortStableFunc(pool.members, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })

	var total uint64
	for _, i := range pool.members {
		in := s.instances[i]
		total += uint64(in.Weight)
		pool.bounds = append(pool.bounds, total)
		pool.split = pool.split || in.Version != s.instances[pool.members[0]].Version
		switch in.Version {
		case p.Canary:
			pool.canary += in.Weight
		case p.Baseline:
			pool.baseline += in.Weight
		}
	}
	return pool
}

// Empty reports whether no instance can take the request.
func (p *Pool) Empty() bool { return len(p.members) == 0 }

// Split reports whether the pool holds more than one version.
func (p *Pool) Split() bool { return p.split }

// CanaryShare is the chance that a request which goes to one of the two arms goes to the canary.
func (p *Pool) CanaryShare() float64 {
	if p.canary == 0 {
		return 0
	}
	return float64(p.canary) / float64(p.canary+p.baseline)
}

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
func (p *Pool) At(position uint64) int {
	point, _ := bits.Mul64(position, p.bounds[len(p.bounds)-1])
	i, _ := slices.BinarySearch(p.bounds, point+1)
	return p.members[i]
}
