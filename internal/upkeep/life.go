package upkeep

import (
	"fmt"
	"slices"
	"time"

	"sluice/internal/outside/docker"
)

const (
	// crashLoop is how many crashes make a loop.
	crashLoop = 3
	// An app that has been restarted with its host or by hand may crash until its database is up.
	afterEngineStart, afterSignal = 2 * time.Minute, time.Minute
)

// Life is what has happened to one container since its release began.
type Life struct {
	Since, EngineStarted time.Time
	Mishaps              []docker.Mishap
	Worker               bool
	// Down says that it has exited, and that Docker will not start it again.
	Down bool
	// OutOfMemory is what Docker still says of its last run, which may be older than any mishap that it remembers.
	OutOfMemory bool
}

// Fault says how the container has failed by its version's doing, or returns "".
func (l Life) Fault() string {
	if l.OutOfMemory || slices.ContainsFunc(l.Mishaps, func(m docker.Mishap) bool { return m.Kind == docker.OutOfMemory }) {
		return "was killed for lack of memory"
	}
	excusedUntil := l.Since
	if l.EngineStarted.After(l.Since) {
		excusedUntil = l.EngineStarted.Add(afterEngineStart)
	}
	crashes, status := 0, 0
	signalled, lastCrashed := false, false
	for _, m := range l.Mishaps {
		switch {
		case m.Kind == docker.Signalled:
			signalled = true
		case m.Kind == docker.Exited && signalled:
			signalled, lastCrashed = false, false
			if until := m.At.Add(afterSignal); until.After(excusedUntil) {
				excusedUntil = until
			}
		case m.Kind == docker.Exited:
			// Many workers exit after a number of jobs, and leave it to Docker to start them again.
			lastCrashed = m.At.After(excusedUntil) && (m.Status != 0 || !l.Worker)
			if lastCrashed {
				crashes, status = crashes+1, m.Status
			}
		}
	}
	switch {
	case crashes >= crashLoop:
		return fmt.Sprintf("is crash-looping: it has exited %d times, last with status %d", crashes, status)
	case lastCrashed && l.Down:
		return fmt.Sprintf("exited with status %d, and nothing restarts it", status)
	}
	return ""
}
