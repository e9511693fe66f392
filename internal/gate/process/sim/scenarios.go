package sim

import (
	"slices"
	"time"
)

var (
	plain   = App{Cost: time.Millisecond, Spread: 0.5, Errors: []float64{0.01}}
	managed = App{Cost: 2 * time.Millisecond, Spread: 1, Compiling: 20 * time.Millisecond, Garbage: 0.1 * MB, Heap: 250 * MB}
	caching = App{Cost: time.Millisecond, Spread: 0.5, Cache: 300 * MB, CacheRequests: 5000}
	noisy   = App{Cost: time.Millisecond, Spread: 2, Errors: slices.Repeat([]float64{0.002, 0.02}, 10), Bursts: 12}
)

func scenario(name string, old App, change func(*Scenario)) Scenario {
	s := Scenario{Name: name, Old: old, Canary: old, Rate: 50, Bake: 15 * time.Minute}
	if change != nil {
		change(&s)
	}
	return s
}

// Healthy lists releases that no gate should stop.
func Healthy() []Scenario {
	return []Scenario{
		scenario("unchanged", plain, nil),
		scenario("a compiler, and a heap that fills and is collected", managed, nil),
		scenario("the same at 5 requests a second", managed, func(s *Scenario) { s.Rate = 5 }),
		scenario("the same with uneven arms", managed, func(s *Scenario) { s.Skew = 0.6 }),
		scenario("a cache that is still filling", caching, nil),
		scenario("the same with uneven arms", caching, func(s *Scenario) { s.Skew = 0.6 }),
		scenario("a new cache that fills in the bake", plain, func(s *Scenario) { s.Canary.Cache, s.Canary.CacheRequests = 200*MB, 1000 }),
		scenario("a new heap that is collected", plain, func(s *Scenario) { s.Canary.Garbage, s.Canary.Heap = 0.1*MB, 150*MB }),
		scenario("twenty shared errors, bursts and costly requests", noisy, nil),
		scenario("the same with uneven arms", noisy, func(s *Scenario) { s.Skew = 0.6 }),
		scenario("the same with no control", noisy, func(s *Scenario) { s.NoControl = true }),
		scenario("half as much CPU again", plain, func(s *Scenario) { s.Canary.Cost = 1500 * time.Microsecond }),
	}
}

// Regressions lists releases that must be stopped, by the gate that should do it.
func Regressions() map[string][]Scenario {
	dearer := func(s *Scenario) { s.Canary.Cost *= 4 }
	leaking := func(s *Scenario) { s.Canary.Leak = 30e3 }
	logging := func(s *Scenario) { s.Canary.Errors = append(slices.Clone(s.Old.Errors), 0.03) }
	alone := func(change func(*Scenario)) func(*Scenario) {
		return func(s *Scenario) {
			s.NoControl = true
			change(s)
		}
	}
	return map[string][]Scenario{
		"cpu": {scenario("four times the CPU", plain, dearer), scenario("the same with no control", plain, alone(dearer))},
		"memory": {
			scenario("30 KB leaked by each request", plain, leaking), scenario("the same with no control", plain, alone(leaking)),
			scenario("300 KB, in a heap that is collected", managed,
				func(s *Scenario) { s.Canary.Leak, s.Old.Heap, s.Canary.Heap = 300e3, 50*MB, 50*MB }),
		},
		"logs": {
			scenario("a new error on 3% of requests", plain, logging), scenario("the same with no control", plain, alone(logging)),
			scenario("the same among twenty shared errors", noisy, logging),
			scenario("a shared error twenty times as often", plain, func(s *Scenario) { s.Canary.Errors = []float64{0.2} }),
		},
	}
}
