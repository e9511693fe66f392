package gateway

import (
	"maps"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/gate"
)

// The counters here are plain atomics that requests reach by pointer. Labels are added at scrape time.

var durationBounds = [...]time.Duration{
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute,
}

type instanceSeries struct {
	requests     atomic.Int64
	microseconds atomic.Int64
	buckets      [len(durationBounds) + 1]atomic.Uint64
}

func (s *instanceSeries) observe(d time.Duration) {
	bucket, _ := slices.BinarySearch(durationBounds[:], d)
	s.buckets[bucket].Add(1)
	s.microseconds.Add(d.Microseconds())
}

const (
	// maxOutcomes bounds the label values that an app can create. Further ones are counted as otherOutcome.
	maxOutcomes  = 32
	otherOutcome = "other"
	// armRetention keeps a version's series for a while after its last instance, so that they are scraped.
	armRetention = 10 * time.Minute
)

var outcomePattern = regexp.MustCompile(`^[\w.:-]{1,64}$`)

type armKey struct{ version, variant string }

// armSeries counts for a version in one role, across its instances.
type armSeries struct {
	errors atomic.Int64
	// classes counts responses by the first digit of their status.
	classes [5]atomic.Int64
	// outcomes is replaced, never changed, when an outcome is added.
	outcomes atomic.Pointer[map[string]*atomic.Int64]
	adding   sync.Mutex
	// used is covered by the service's lock.
	used time.Time
}

// arm returns a version's series, with every outcome that the gates know at zero. The caller holds s.mu.
func (s *service) arm(key armKey, gates gate.Config) *armSeries {
	a := s.arms[key]
	if a == nil {
		a = &armSeries{}
		a.outcomes.Store(&map[string]*atomic.Int64{"ok": {}, otherOutcome: {}})
		s.arms[key] = a
	}
	a.used = time.Now()
	for _, rule := range gates.Rules() {
		a.outcome(rule.Outcome, true)
	}
	for _, outcome := range gates.GoodOutcomes {
		a.outcome(outcome, true)
	}
	return a
}

func (a *armSeries) responded(status int, outcome string) {
	a.classes[min(status/100, len(a.classes))-1].Add(1)
	if outcome != "" {
		a.outcome(outcome, false).Add(1)
	}
}

func (a *armSeries) outcome(name string, configured bool) *atomic.Int64 {
	known := *a.outcomes.Load()
	if counter := known[name]; counter != nil {
		return counter
	}
	if !configured && len(known) >= maxOutcomes || !outcomePattern.MatchString(name) {
		return known[otherOutcome]
	}
	a.adding.Lock()
	defer a.adding.Unlock()
	grown := maps.Clone(*a.outcomes.Load())
	if grown[name] == nil {
		if !configured && len(grown) >= maxOutcomes {
			return grown[otherOutcome]
		}
		grown[name] = new(atomic.Int64)
		a.outcomes.Store(&grown)
	}
	return grown[name]
}

// outcomesOf lists the outcomes that a version has reported while it was not a canary.
func (s *service) outcomesOf(version string) (seen []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.arms[armKey{version, baselineVariant}]; a != nil {
		for outcome, count := range *a.outcomes.Load() {
			if count.Load() > 0 {
				seen = append(seen, outcome)
			}
		}
	}
	return seen
}

// answered counts each version's responses and failures. An attempt that got no response is only among the failures.
func (s *service) answered() map[string]gate.Counts {
	counts := map[string]gate.Counts{}
	for key, a := range s.liveArms() {
		arm := gate.Counts{Bad: a.errors.Load()}
		for i := range a.classes {
			arm.Total += a.classes[i].Load()
		}
		counts[key.version] = counts[key.version].Add(arm)
	}
	return counts
}

// liveArms returns the versions' series, after dropping those that are long out of use.
func (s *service) liveArms() map[armKey]*armSeries {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.view.Load().targets {
		t.arm.used = time.Now()
	}
	maps.DeleteFunc(s.arms, func(_ armKey, a *armSeries) bool { return time.Since(a.used) > armRetention })
	return maps.Clone(s.arms)
}

// A service's recent traffic covers a minute of once-a-second samples. It covers up to ten, if a shorter time
// holds too few requests to tell their rate.
const (
	rateWindow, longestRateWindow = 60, 600
	enoughForRate                 = 20
)

// serviceTraffic counts what clients got, whatever attempts that took.
type serviceTraffic struct {
	requests, failures    atomic.Int64
	noInstance, noVersion atomic.Int64

	mu      sync.Mutex
	samples []trafficSample
}

type trafficSample struct {
	at                 time.Time
	requests, failures int64
}

func (t *serviceTraffic) count(failed bool) {
	t.requests.Add(1)
	if failed {
		t.failures.Add(1)
	}
}

func (t *serviceTraffic) sample(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := trafficSample{now, t.requests.Load(), t.failures.Load()}
	if next.requests == 0 {
		t.samples = t.samples[:0] // the time before the first request says nothing about the rate
	} else if len(t.samples) == longestRateWindow {
		t.samples = slices.Delete(t.samples, 0, 1)
	}
	t.samples = append(t.samples, next)
}

func (t *serviceTraffic) recent(now time.Time) (rate, errorRate float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	total, first := t.requests.Load(), max(0, len(t.samples)-rateWindow)
	for first > 0 && total-t.samples[first].requests < enoughForRate {
		first--
	}
	oldest := t.samples[first]
	requests, seconds := float64(total-oldest.requests), max(now.Sub(oldest.at).Seconds(), 1)
	if requests == 0 {
		return 0, 0
	}
	errorRate = min(1, float64(t.failures.Load()-oldest.failures)/requests)
	switch {
	case total == 1: // one request has no rate of its own
		return 1 / max(seconds, rateWindow), errorRate
	case oldest.requests == 0: // the time begins with the first request, so only the gaps after it count
		return (requests - 1) / seconds, errorRate
	}
	return requests / seconds, errorRate
}

// sampleLoop does the gateway's once-a-second chores.
func (g *Gateway) sampleLoop() {
	for second := 1; g.background.Err() == nil; second++ {
		sleep(g.background, time.Second, nil)
		g.accessLog.sink.Load().flush()
		g.measureCapacity()
		g.tidySamples(time.Now(), second%60 == 0)
		now := time.Now()
		g.mu.RLock()
		for _, s := range g.services {
			s.traffic.sample(now)
		}
		g.mu.RUnlock()
	}
}
