// Package steppedclock shifts the wall clock of a program that imports it, and leaves its monotonic
// clock alone, as a step of the system's clock would. The shift is the duration in the file that
// STEPPED_CLOCK names. Link with -checklinkname=0.
package steppedclock

import (
	"os"
	"sync/atomic"
	"time"
)

// seconds is added to each reading of the wall clock.
var seconds atomic.Int64

// install makes the runtime read the clock through this package.
func install()

func init() {
	read := func() {
		text, _ := os.ReadFile(os.Getenv("STEPPED_CLOCK")) // it may be half written
		if shift, err := time.ParseDuration(string(text)); err == nil {
			seconds.Store(int64(shift.Seconds()))
		}
	}
	read()
	install()
	go func() {
		for range time.Tick(50 * time.Millisecond) {
			read()
		}
	}()
}
