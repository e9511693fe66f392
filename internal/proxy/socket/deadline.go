package socket

import (
	"errors"
	"os"
	"sync"
	"time"
)

// deadline moves the runtime's timer only to bring it forward. net/http sets eight deadlines for
// each request, nearly all of them later than the last. When the timer fires early, it is set again.
type deadline struct {
	arm func(time.Time) error

	mu            sync.Mutex
	wanted, armed time.Time
	dozing        bool
	alarm         *time.Timer
	interrupt     chan struct{}
}

func (d *deadline) set(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = t
	if !d.dozing {
		return d.tighten()
	}
	select {
	case d.interrupt <- struct{}{}:
	default:
	}
	return nil
}

func (d *deadline) tighten() error {
	if d.wanted.IsZero() || !d.armed.IsZero() && !d.wanted.Before(d.armed) {
		return nil
	}
	d.armed = d.wanted
	return d.arm(d.armed)
}

func (d *deadline) passed() bool { return !d.wanted.IsZero() && time.Until(d.wanted) <= 0 }

// early reports whether err is the timer firing before the deadline, and if so sets it again.
func (d *deadline) early(err error) bool {
	if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.passed() {
		return false
	}
	d.armed = d.wanted
	return d.arm(d.armed) == nil
}

// revive sets a timer again that has fired early, which is cheaper than learning so from a failed call.
func (d *deadline) revive() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.armed.IsZero() && time.Until(d.armed) <= 0 {
		d.armed = d.wanted
		_ = d.arm(d.armed) // the call reports a closed connection
	}
}

// doze waits until the span is over or the deadline is changed, and reports whether there is still time.
func (d *deadline) doze(span time.Duration) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.wanted.IsZero() {
		return !d.passed() // the usual wait is the one that honours it
	}
	if d.alarm == nil {
		d.alarm, d.interrupt = time.NewTimer(span), make(chan struct{}, 1)
	} else {
		d.alarm.Reset(span)
	}
	d.dozing = true
	d.mu.Unlock()
	select {
	case <-d.alarm.C:
	case <-d.interrupt:
	}
	d.mu.Lock()
	d.dozing = false
	if d.passed() {
		return false
	}
	_ = d.tighten() // the read reports a closed connection
	return true
}
