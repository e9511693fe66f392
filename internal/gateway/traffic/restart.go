package traffic

import "time"

// A request waits for a container that is restarting, as it would in the kernel's retries to connect.
const (
	// restartWait runs from when the container stopped serving.
	restartWait = 15 * time.Second
	// leastWait applies once that has passed, so that the last requests of a longer outage are saved too.
	leastWait   = 3 * time.Second
	restartPoll = 10 * time.Millisecond
)

// awaitRestart waits while the service has no instance but one that is expected back. It reports whether one came.
func (c *call) awaitRestart() bool {
	for waited := false; ; waited = true {
		// It is cleared only after the instance is in the view, so it is read first.
		down := c.service.LastDown.Load()
		if !c.service.View().table().Pool("").Empty() {
			return waited
		}
		if down == nil || time.Since(*down) > restartWait && time.Since(c.began) > leastWait || c.r.Context().Err() != nil {
			return false
		}
		time.Sleep(restartPoll)
	}
}
