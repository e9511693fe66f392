// Package series counts a service's requests, for its status and its metrics. The counters are plain atomics
// that requests reach by pointer; labels are added when they are read.
package series

import (
	"slices"
	"sync/atomic"
	"time"
)

var durationBounds = [...]time.Duration{
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute,
}

// Instance counts what one instance has been sent.
type Instance struct {
	// Requests and InFlight count users' requests, and Replays the gateway's own.
	Requests, InFlight, Replays atomic.Int64

	microseconds atomic.Int64
	buckets      [len(durationBounds) + 1]atomic.Uint64
}

// Observe adds the time that a request took.
func (s *Instance) Observe(d time.Duration) {
	bucket, _ := slices.BinarySearch(durationBounds[:], d)
	s.buckets[bucket].Add(1)
	s.microseconds.Add(d.Microseconds())
}

// Durations returns how many requests have ended, their total time, and how many took up to each number of seconds.
func (s *Instance) Durations() (count uint64, total time.Duration, upTo map[float64]uint64) {
	upTo = make(map[float64]uint64, len(durationBounds))
	for i := range s.buckets {
		count += s.buckets[i].Load()
		if i < len(durationBounds) {
			upTo[durationBounds[i].Seconds()] = count
		}
	}
	return count, time.Duration(s.microseconds.Load()) * time.Microsecond, upTo
}
