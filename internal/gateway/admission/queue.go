// Package admission keeps the gateway's open requests and connections within what its process can bear.
package admission

import (
	"context"
	"sync/atomic"
	"time"
)

// queueTime is how long a request waits for room. It does not wait at all if none has ended for that long.
const queueTime = 500 * time.Millisecond

// Queue counts the open requests, and holds briefly those that do not fit.
type Queue struct {
	capacity      atomic.Pointer[Capacity]
	open, waiting atomic.Int64
	// moved is when a request last ended while others were waiting, or the queue began, in Unix nanoseconds.
	moved atomic.Int64
	// turns passes the place of a request that has ended to the one that has waited longest. Those of a
	// service that holds most places wait for hogTurns, which never passes on one of the last.
	turns, hogTurns chan struct{}
}

// NewQueue returns an empty queue.
func NewQueue(c Capacity) *Queue {
	q := &Queue{turns: make(chan struct{}), hogTurns: make(chan struct{})}
	q.Resize(c)
	return q
}

// Resize puts a new capacity in force.
func (q *Queue) Resize(c Capacity) { q.capacity.Store(&c) }

// Capacity is the one in force.
func (q *Queue) Capacity() Capacity { return *q.capacity.Load() }

// Busy reports whether more than half of the places are taken.
func (q *Queue) Busy() bool { return q.open.Load() > q.Capacity().Requests/2 }

// shared is how many places any service may take. The rest are kept from one that has filled most of those.
func (c Capacity) shared() int64 { return c.Requests - c.Requests/16 }

// Enter reports whether a request has a place, which it must give back with Leave. Hog is asked, when few are
// left, whether the request's service holds most of them.
func (q *Queue) Enter(ctx context.Context, hog func() bool) bool {
	c := q.capacity.Load()
	room, turns := c.Requests, q.turns
	if q.open.Load() >= c.shared() && hog() {
		room, turns = c.shared(), q.hogTurns
	}
	if q.tryEnter(room) {
		return true
	}
	waiting := q.waiting.Add(1)
	defer q.waiting.Add(-1)
	q.moved.CompareAndSwap(0, time.Now().UnixNano())
	if waiting > room || time.Since(time.Unix(0, q.moved.Load())) > queueTime {
		return false
	}
	select {
	case <-turns:
		return true
	case <-ctx.Done():
		return false
	case <-time.After(queueTime):
		return q.tryEnter(room)
	}
}

func (q *Queue) tryEnter(room int64) bool {
	if q.open.Add(1) <= room {
		return true
	}
	q.open.Add(-1)
	return false
}

// Leave gives a place to a request that waits, or frees it.
func (q *Queue) Leave() {
	if q.waiting.Load() > 0 {
		q.moved.Store(time.Now().UnixNano())
		if handOver(q.turns) || q.open.Load() <= q.Capacity().shared() && handOver(q.hogTurns) {
			return
		}
	} else if q.moved.Load() != 0 {
		q.moved.Store(0)
	}
	q.open.Add(-1)
}

func handOver(turns chan<- struct{}) bool {
	select {
	case turns <- struct{}{}:
		return true
	default:
		return false
	}
}
