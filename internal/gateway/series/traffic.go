package series

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A service's recent traffic covers a minute of once-a-second samples. It covers up to ten, if a shorter time
// holds too few requests to tell their rate.
const (
	rateWindow, longestRateWindow = 60, 600
	enoughForRate                 = 20
)

// Traffic counts what clients got, whatever attempts that took.
type Traffic struct {
	requests, failures atomic.Int64
	// NoInstance and NoVersion count the requests that had nowhere to go.
	NoInstance, NoVersion atomic.Int64

	mu      sync.Mutex
	samples []trafficSample
}

type trafficSample struct {
	at                 time.Time
	requests, failures int64
}

// Count adds a request that has ended.
func (t *Traffic) Count(failed bool) {
	t.requests.Add(1)
	if failed {
		t.failures.Add(1)
	}
}

// Sample is to be called at the start, and then once a second.
func (t *Traffic) Sample(now time.Time) {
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

// Recent returns the requests a second, and the share of them that failed.
func (t *Traffic) Recent(now time.Time) (rate, errorRate float64) {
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
