package docker

import "time"

// settledAfter is how long a container must run for Docker to count its start as a success.
const settledAfter = 10 * time.Second

// Restarts counts the times that Docker's restart policy has started the container again. A start by hand, or
// with the engine, sets it back to 0.
func (c Container) Restarts() int { return c.info.RestartCount }

// Uptime is how long the container has been running, or 0.
func (c Container) Uptime() time.Duration {
	started, err := time.Parse(time.RFC3339Nano, c.info.State.StartedAt)
	if err != nil || !c.Running() {
		return 0
	}
	return time.Since(started)
}

// Unsettled reports whether the container is down, or has only just been restarted after a crash.
func (c Container) Unsettled() bool {
	return !c.Running() || c.Restarts() > 0 && c.Uptime() < settledAfter
}
