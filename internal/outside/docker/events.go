package docker

import (
	"context"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
)

// Event says that something has happened to a container.
type Event struct {
	// Name is the container's name before any retirement.
	Name   string
	Labels map[string]string
}

// Follow reports each change that can affect routing, until the stream breaks or ctx ends.
func (e *Engine) Follow(ctx context.Context, changed func(Event)) error {
	if err := e.negotiate(ctx); err != nil {
		return err
	}
	filter := filters.NewArgs(filters.Arg("type", string(events.ContainerEventType)))
	for _, action := range []events.Action{
		events.ActionStart, events.ActionDie, events.ActionRename, events.ActionPause, events.ActionUnPause, events.ActionHealthStatus, events.ActionDestroy,
	} {
		filter.Add("event", string(action))
	}
	messages, failed := e.api.Events(ctx, events.ListOptions{Filters: filter})
	e.inspections.follow(true)
	defer e.inspections.follow(false)
	for {
		select {
		case err := <-failed:
			return e.explain("following events", err)
		case message := <-messages:
			e.inspections.forget(message.Actor.ID)
			changed(Event{ownName(message.Actor.Attributes["name"]), message.Actor.Attributes})
		}
	}
}
