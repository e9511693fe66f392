package docker

import (
	"context"
	"errors"
	"io"
	"strconv"
	"syscall"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"
)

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

// Halted reports whether the container was stopped on purpose or never started, as opposed to running or having crashed.
func (c Container) Halted() bool {
	state := c.info.State
	signalled := state.ExitCode == 128+int(syscall.SIGTERM) || state.ExitCode == 128+int(syscall.SIGKILL) && !state.OOMKilled
	return !state.Running && (state.ExitCode == 0 || signalled)
}

// Down reports whether the container's process has ended, and Docker will not start it again.
func (c Container) Down() bool { return c.Started() && !c.info.State.Running }

// OutOfMemory reports whether a process has been killed for lack of memory since the container last started.
func (c Container) OutOfMemory() bool { return c.info.State.OOMKilled }

// Mishap is something that has happened to a container's process.
type Mishap struct {
	At time.Time
	// Container is its ID.
	Container string
	Kind      MishapKind
	// Status is that of an exit.
	Status int
}

// MishapKind is Docker's name for the event.
type MishapKind string

// The kinds. A container is signalled when someone stops, restarts or kills it, or the engine shuts down.
const (
	Exited      MishapKind = "die"
	Signalled   MishapKind = "kill"
	OutOfMemory MishapKind = "oom"
)

// Mishaps lists those of the containers that Sluice has made, after a time. The engine remembers only its last 256 events.
func (e *Engine) Mishaps(ctx context.Context, after time.Time) (mishaps []Mishap, err error) {
	filter := filters.NewArgs(filters.Arg("type", string(events.ContainerEventType)), filters.Arg("label", LabelRelease))
	for _, kind := range []MishapKind{Exited, Signalled, OutOfMemory} {
		filter.Add("event", string(kind))
	}
	now := time.Now()
	if !after.Before(now) { // the engine's clock is ahead
		return nil, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	messages, ended := e.api.Events(ctx, events.ListOptions{
		Since: after.Add(time.Nanosecond).Format(time.RFC3339Nano), Until: now.Format(time.RFC3339Nano), Filters: filter,
	})
	for {
		select {
		case m := <-messages:
			status, _ := strconv.Atoi(m.Actor.Attributes["exitCode"]) // only an exit has one
			mishaps = append(mishaps, Mishap{time.Unix(0, m.TimeNano), m.Actor.ID, MishapKind(m.Action), status})
		case err := <-ended:
			if errors.Is(err, io.EOF) {
				return mishaps, nil
			}
			return nil, e.explain("reading events", err)
		}
	}
}

// StartedAt is when the engine last started, or the zero time if that cannot be told. It makes its default network anew each time.
func (e *Engine) StartedAt(ctx context.Context) (time.Time, error) {
	bridge, err := e.api.NetworkInspect(ctx, network.NetworkBridge, network.InspectOptions{})
	return bridge.Created, e.explain("reading the default network", ignoreMissing(err))
}
