package routing

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func reachable(pool *Pool, instances int) (indexes []int) {
	for i := range instances {
		if pool.Share(i) > 0 {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func TestRules(t *testing.T) {
	in := func(version string, change ...func(*Instance)) Instance {
		instance := Instance{Version: version, Weight: DefaultWeight}
		for _, apply := range change {
			apply(&instance)
		}
		return instance
	}
	is := func(c Condition) func(*Instance) { return func(in *Instance) { in.Condition = c } }
	at := func(region string) func(*Instance) { return func(in *Instance) { in.Region = region } }
	weighs := func(w int) func(*Instance) { return func(in *Instance) { in.Weight, in.Overridden = w, true } }
	slow := func(in *Instance) { in.Ping = time.Second }
	standby := func(in *Instance) { in.Standby = true }
	regional, picky := Policy{Region: "eu", Neighbours: []string{"uk"}}, Policy{PingTolerance: time.Millisecond}

	for name, c := range map[string]struct {
		policy    Policy
		pin       string
		instances []Instance
		want      []Reason
	}{
		"unfit instances":        {instances: []Instance{in("1", is(Draining)), in("1", is(Down)), in("1", weighs(0))}, want: []Reason{IsDraining, IsDown, ZeroWeight}},
		"healthy over degraded":  {instances: []Instance{in("1", is(Degraded)), in("1")}, want: []Reason{IsDegraded, ""}},
		"degraded over weight 0": {instances: []Instance{in("1", is(Degraded)), in("2", weighs(0))}, want: []Reason{"", ZeroWeight}},
		"degraded over standby":  {instances: []Instance{in("1", is(Degraded)), in("2", standby)}, want: []Reason{"", OnStandby}},
		"standby over nothing":   {instances: []Instance{in("1", is(Down)), in("2", standby)}, want: []Reason{IsDown, ""}},
		"exact pin":              {pin: "1.4", instances: []Instance{in("1.3"), in("1.4")}, want: []Reason{NotPinned, ""}},
		"major pin":              {pin: "v1", instances: []Instance{in("1.3"), in("v1"), in("10.0"), in("1a2b3c")}, want: []Reason{"", "", NotPinned, NotPinned}},
		"pin left to the app":    {pin: "2024-01-01", instances: []Instance{in("1"), in("2")}, want: []Reason{"", ""}},
		"pin on weight 0":        {pin: "v2", instances: []Instance{in("1"), in("2", weighs(0))}, want: []Reason{"", ZeroWeight}},
		"strict pin":             {policy: Policy{Strict: true}, pin: "v3", instances: []Instance{in("1")}, want: []Reason{NotPinned}},
		"default version":        {policy: Policy{DefaultVersion: "v1"}, instances: []Instance{in("1"), in("2")}, want: []Reason{"", NotDefault}},
		"pin over default":       {policy: Policy{DefaultVersion: "v1"}, pin: "v2", instances: []Instance{in("1"), in("2")}, want: []Reason{NotPinned, ""}},
		"default that is gone":   {policy: Policy{DefaultVersion: "v1", Strict: true}, instances: []Instance{in("2")}, want: []Reason{""}},
		"local first":            {policy: regional, instances: []Instance{in("1", at("uk")), in("1", at("eu")), in("1")}, want: []Reason{FartherAway, "", ""}},
		"then neighbours":        {policy: regional, instances: []Instance{in("1", at("uk")), in("1", at("us"))}, want: []Reason{"", FartherAway}},
		"pin over region":        {policy: regional, pin: "v2", instances: []Instance{in("1", at("eu")), in("2", at("us"))}, want: []Reason{NotPinned, ""}},
		"ping breaks a tie":      {policy: picky, instances: []Instance{in("1"), in("1", slow)}, want: []Reason{"", SlowerToPing}},
		"ping is off unless set": {instances: []Instance{in("1"), in("1", slow)}, want: []Reason{"", ""}},
		"override over ping":     {policy: picky, instances: []Instance{in("1"), in("2", slow, weighs(100))}, want: []Reason{"", ""}},
		"canary over ping":       {policy: Policy{PingTolerance: 1, Canary: "2"}, instances: []Instance{in("1"), in("2", slow)}, want: []Reason{"", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, Compile(c.policy, c.instances).Explain(c.pin))
		})
	}
}

func TestRandomTablesKeepTheirPromises(t *testing.T) {
	r := seeded()
	for range 3000 {
		policy := Policy{
			DefaultVersion: oneOf(r, "", "v1", "2.0"), Strict: r.IntN(2) == 0, Region: oneOf(r, "", "eu"), Neighbours: []string{"uk"},
			PingTolerance: oneOf(r, 0, time.Millisecond), RoundRobin: r.IntN(2) == 0, Baseline: "1.0", Canary: oneOf(r, "", "1.1"),
		}
		instances := make([]Instance, r.IntN(7))
		for i := range instances {
			instances[i] = Instance{
				Version: oneOf(r, "1.0", "1.1", "2.0"), Region: oneOf(r, "", "eu", "uk", "us"), Weight: oneOf(r, 0, 1, 100, 100, 1000),
				Condition: oneOf(r, Healthy, Healthy, Degraded, Down, Draining), Overridden: r.IntN(4) == 0, Standby: r.IntN(6) == 0,
				Ping: time.Duration(r.IntN(3)) * time.Millisecond,
			}
		}
		fit := func(in Instance) bool { return in.Weight > 0 && in.Condition <= Degraded }
		table := Compile(policy, instances)
		for _, pin := range []string{"", "v1", "v2", "1.1", "v9"} {
			story := fmt.Sprintf("%+v %+v pin %q", policy, instances, pin)
			pool, total := table.Pool(pin), 0
			members := reachable(pool, len(instances))
			for _, i := range members {
				require.True(t, fit(instances[i]), story)
				total += instances[i].Weight
			}
			for i, reason := range table.Explain(pin) {
				require.Equal(t, reason == "", slices.Contains(members, i), story)
			}
			if pin == "" || !policy.Strict {
				require.Equal(t, slices.ContainsFunc(instances, fit), !pool.Empty(), story)
			}
			for _, i := range members {
				require.InDelta(t, float64(instances[i].Weight)/float64(total), pool.Share(i), 1e-12, story)
				require.Subset(t, members, []int{pool.Pick(), pool.At(0), pool.At(math.MaxUint64)}, story)
				for _, other := range reachable(table.PoolWithout(pin, func(j int) bool { return j == i }), len(instances)) {
					require.True(t, other != i && fit(instances[other]), story)
				}
			}
		}
	}
}

// split gives the canary a percent of the traffic, whatever the replica counts.
func split(percent, baselines, canaries int) (*Pool, []Instance) {
	instances := slices.Concat(
		slices.Repeat([]Instance{{Version: "a", Weight: (100 - percent) * canaries}}, baselines),
		slices.Repeat([]Instance{{Version: "b", Weight: percent * baselines}}, canaries))
	return Compile(Policy{Baseline: "a", Canary: "b", RoundRobin: true}, instances).Pool(""), instances
}

func TestSharesAreMetForAnyReplicaCounts(t *testing.T) {
	const draws = 100_000
	for _, percent := range []int{1, 5, 20} {
		for _, replicas := range [][2]int{{1, 1}, {3, 1}, {7, 2}, {1, 4}} {
			pool, instances := split(percent, replicas[0], replicas[1])
			share, hits := float64(percent)/100, 0
			for range draws {
				if instances[pool.Pick()].Version == "b" {
					hits++
				}
			}
			assert.InDelta(t, share, pool.CanaryShare(), 1e-12)
			assert.InDelta(t, share*draws, hits, 6*math.Sqrt(draws*share*(1-share)), "%d%% over %v", percent, replicas)
		}
	}
}

func TestARisingShareMovesNobodyBack(t *testing.T) {
	r, onCanary := seeded(), map[uint64]bool{}
	for range 1000 {
		onCanary[r.Uint64()] = false
	}
	for percent := 1; percent <= 100; percent += 9 {
		pool, instances := split(percent, 1+r.IntN(4), 1+r.IntN(4))
		for client, was := range onCanary {
			onCanary[client] = instances[pool.At(client)].Version == "b"
			require.True(t, onCanary[client] || !was)
		}
	}
	assert.NotContains(t, slices.Collect(maps.Values(onCanary)), false)
}

func TestRoundRobinTakesTurns(t *testing.T) {
	pool := Compile(Policy{RoundRobin: true}, slices.Repeat([]Instance{{Version: "1", Weight: 100}}, 3)).Pool("")
	for range 5 {
		assert.ElementsMatch(t, []int{0, 1, 2}, []int{pool.Pick(), pool.Pick(), pool.Pick()})
	}
}

func TestWeightPrecedence(t *testing.T) {
	instance, version := Key{Version: "v1", Instance: "a"}, Key{Version: "v1"}
	runtime := Overrides{instance: 0, version: 2, {Version: "v2", Instance: "a"}: 9}
	configured := Overrides{instance: 1, version: 3, {Version: "v2"}: 9}
	for want, step := range []struct {
		source Source
		from   Overrides
		key    Key
	}{
		{InstanceOverride, runtime, instance}, {InstanceOverride, configured, instance},
		{VersionOverride, runtime, version}, {VersionOverride, configured, version}, {Advertised, nil, Key{}},
	} {
		weight, source := Weigh(instance, 4, runtime, configured)
		assert.Equal(t, want, weight)
		assert.Equal(t, step.source, source)
		delete(step.from, step.key)
	}
}

func TestPin(t *testing.T) {
	for accept, want := range map[string]string{
		"application/vnd.stellaops.v2+json":                    "v2",
		"text/html, Application/VND.stellaops.v10+json; q=0.9": "v10",
		"application/vnd.stellaops.v+json":                     "",
		"application/vnd.stellaops.v1x2+json":                  "",
		"application/vnd.stellaops.v2+xml":                     "",
		"application/vnd.github.v3+json":                       "",
	} {
		assert.Equal(t, want, Pin(http.Header{"Accept": {accept}}), accept)
		assert.Equal(t, "1.4", Pin(http.Header{"Accept": {accept}, "X-Api-Version": {"1.4"}}))
	}
}

func FuzzPin(f *testing.F) {
	f.Add("application/vnd.stellaops.v2+json;q=1, */*", "v2.1")
	f.Fuzz(func(t *testing.T, accept, version string) {
		pin := Pin(http.Header{"Accept": {accept}})
		require.Regexp(t, `^(v\d+)?$`, pin)
		require.Contains(t, accept, pin)
		pool := Compile(Policy{Strict: true}, []Instance{{Version: version, Weight: 1}}).Pool(pin)
		require.Equal(t, pin == "" || Matches(pin, version), !pool.Empty())
	})
}
