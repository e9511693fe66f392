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
}

func (d *deadline) set(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = t
	if d.wanted.IsZero() || !d.armed.IsZero() && !d.wanted.Before(d.armed) {
		return nil
	}
	d.armed = d.wanted
	return d.arm(d.armed)
}

// early reports whether err is the timer firing before the deadline, and if so sets it again.
func (d *deadline) early(err error) bool {
	if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.wanted.IsZero() && time.Until(d.wanted) <= 0 {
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
