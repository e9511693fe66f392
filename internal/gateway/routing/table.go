package routing

import (
	"slices"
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
