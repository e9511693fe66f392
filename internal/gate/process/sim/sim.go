// Package sim plays simulated processes to the logs, memory and CPU gates.
package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"sluice/internal/gate"
	"sluice/internal/gate/logline"
	"sluice/internal/gate/process"
)

// MB is a million bytes.
const MB = 1e6

// App is how the processes of one version behave.
type App struct {
	// Cost is the median CPU time of a request, and Spread the deviation of its logarithm.
	Cost   time.Duration
	Spread float64
	// Compiling is CPU time that is added to early requests, and fades over the first few thousand.
	Compiling time.Duration
	// Garbage is the bytes that a request leaves in a heap, which is collected and given back at about Heap bytes.
	Garbage, Heap float64
	// Cache is the bytes that the process fills, two thirds of them in its first CacheRequests requests.
	Cache, CacheRequests float64
	// Leak is the bytes that a request keeps for good.
	Leak float64
	// Errors holds the share of requests that log each of some errors.
	Errors []float64
	// Bursts is how many times an hour one process logs an error for every request of a few seconds.
	Bursts float64
}

// Scenario is a release of one step.
type Scenario struct {
	Name        string
	Old, Canary App
	// Rate is the service's requests a second, of which the canary and the control get a tenth each.
	Rate float64
	Bake time.Duration
	// Skew is the deviation of the logarithm of each arm's traffic, as a few sticky browsers cause.
	Skew      float64
	NoControl bool
}

// Run returns the first gate to fail and when it did, or "" if the release passes.
func (s Scenario) Run(seed uint64) (failed gate.Report, after time.Duration) {
	random := rand.New(rand.NewPCG(seed, 16))
	start := func(app App, share, served float64) *instance {
		return &instance{
			App: app, random: random, served: served, rate: s.Rate * share * math.Exp(s.Skew*random.NormFloat64()),
			collectAt: app.Heap * (0.8 + 0.4*random.Float64()),
		}
	}
	canary, control, baseline := start(s.Canary, 0.1, 0), start(s.Old, 0.1, 0), start(s.Old, 0.8, 1e6)
	baseline.heap = baseline.collectAt * random.Float64()
	var gates process.Gates
	interval := process.Interval(s.Bake)
	for now := interval; now <= s.Bake; now += interval {
		r := process.Reading{
			Elapsed: interval, Warm: now > gate.DefaultWarmup, Due: process.Due(now, s.Bake), Rate: s.Rate, Replicas: 1,
			FromBaseline: s.NoControl,
		}
		r.Canary, r.CanaryLog = canary.advance(interval)
		r.Baseline, r.OldLog = baseline.advance(interval)
		if !s.NoControl {
			r.Control, r.OldLog = control.advance(interval)
		}
		gates.Observe(r)
		for _, report := range gates.Reports(gate.Config{}) {
			if report.Verdict == gate.Fail {
				return report, now
			}
		}
	}
	return gate.Report{}, s.Bake
}

type instance struct {
	App
	random                  *rand.Rand
	rate, served            float64
	heap, collectAt, leaked float64
	// bursting counts the readings that are left of a burst.
	bursting int
}

func (in *instance) poisson(mean float64) float64 {
	if mean <= 0 {
		return 0
	}
	return distuv.Poisson{Lambda: mean, Src: in.random}.Rand()
}

func (in *instance) advance(interval time.Duration) (process.Instance, process.Log) {
	requests := in.poisson(in.rate * interval.Seconds())
	in.served += requests
	in.leaked += requests * in.Leak
	in.heap += requests * in.Garbage
	if in.heap > in.collectAt {
		in.heap = 0
	}
	memory := 40*MB + in.leaked + in.heap + in.Cache*(1-math.Exp(-in.served/max(in.CacheRequests, 1))) + MB*in.random.Float64()

	// A few draws stand for all of the requests, which only adds noise.
	cost, draws := 0.0, min(requests, 20)
	for range int(draws) {
		cost += float64(in.Cost) * math.Exp(in.Spread*in.random.NormFloat64()) * requests / draws
	}
	cost += requests*float64(in.Compiling)*math.Exp(-in.served/1000)*in.random.ExpFloat64() + 0.002*float64(interval)
	did := process.Instance{Requests: int64(requests), CPU: time.Duration(cost), Memory: int64(memory), Limit: 2000 * MB}
	return did, in.log(requests, interval)
}

func (in *instance) log(requests float64, interval time.Duration) process.Log {
	log := process.Log{Requests: int64(requests), Instances: 1}
	write := func(kind string, times float64) {
		for range int(times) {
			log.Errors = append(log.Errors, logline.Event{Kind: kind, Quote: kind})
		}
	}
	for i, share := range in.Errors {
		write(fmt.Sprint("Error", i), in.poisson(share*requests))
	}
	if in.random.Float64() < in.Bursts*interval.Hours() {
		in.bursting = 1 + in.random.IntN(2)
	}
	if in.bursting > 0 {
		in.bursting--
		write("ConnectionError", requests)
	}
	return log
}
