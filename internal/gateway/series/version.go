package series

import (
	"maps"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/gate"
)

const (
	// MaxOutcomes bounds the label values that an app can create. Further ones are counted as otherOutcome.
	MaxOutcomes  = 32
	otherOutcome = "other"
	// retention keeps a version's series for a while after its last instance, so that they are scraped.
	retention = 10 * time.Minute
)

var outcomePattern = regexp.MustCompile(`^[\w.:-]{1,64}$`)

// Key is a version, as the baseline or as the canary.
type Key struct{ Version, Variant string }

// Version counts across the instances of one Key.
type Version struct {
	Errors atomic.Int64
	// Classes counts responses by the first digit of their status, from 1.
	Classes [5]atomic.Int64

	// outcomes is replaced, never changed, when an outcome is added.
	outcomes atomic.Pointer[map[string]*atomic.Int64]
	adding   sync.Mutex
	// used is covered by the lock of its Versions.
	used time.Time
}

// Responded counts a response.
func (v *Version) Responded(status int, outcome string) {
	v.Classes[min(status/100, len(v.Classes))-1].Add(1)
	if outcome != "" {
		v.outcome(outcome, false).Add(1)
	}
}

// Outcomes returns the counter of each outcome.
func (v *Version) Outcomes() map[string]*atomic.Int64 { return *v.outcomes.Load() }

// Answered counts the responses and the failures. An attempt that got no response is only among the failures.
func (v *Version) Answered() gate.Counts {
	counts := gate.Counts{Bad: v.Errors.Load()}
	for i := range v.Classes {
		counts.Total += v.Classes[i].Load()
	}
	return counts
}

func (v *Version) outcome(name string, configured bool) *atomic.Int64 {
	known := v.Outcomes()
	if counter := known[name]; counter != nil {
		return counter
	}
	if !configured && len(known) >= MaxOutcomes || !outcomePattern.MatchString(name) {
		return known[otherOutcome]
	}
	v.adding.Lock()
	defer v.adding.Unlock()
	grown := maps.Clone(v.Outcomes())
	if grown[name] == nil {
		if !configured && len(grown) >= MaxOutcomes {
			return grown[otherOutcome]
		}
		grown[name] = new(atomic.Int64)
		v.outcomes.Store(&grown)
	}
	return grown[name]
}

// Versions holds a service's. The zero value is empty.
type Versions struct {
	mu  sync.Mutex
	all map[Key]*Version
}

// Of returns a version's series, with every outcome that the gates know at zero.
func (s *Versions) Of(key Key, gates gate.Config) *Version {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all = map[Key]*Version{}
	}
	v := s.all[key]
	if v == nil {
		v = &Version{}
		v.outcomes.Store(&map[string]*atomic.Int64{"ok": {}, otherOutcome: {}})
		s.all[key] = v
	}
	v.used = time.Now()
	for _, rule := range gates.Rules() {
		v.outcome(rule.Outcome, true)
	}
	for _, outcome := range gates.GoodOutcomes {
		v.outcome(outcome, true)
	}
	return v
}

// Live returns them all, after dropping those that have long had no instance.
func (s *Versions) Live(hasInstance func(*Version) bool) map[Key]*Version {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.all, func(_ Key, v *Version) bool {
		if hasInstance(v) {
			v.used = time.Now()
		}
		return time.Since(v.used) > retention
	})
	return maps.Clone(s.all)
}
