package docker

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"

	"sluice/internal/config"
)

// nameTail is how much of a name the engine is asked to match. It compiles the pattern anew for each
// of its containers, so a whole name takes three times as long.
const nameTail = 6

// Baseline returns the containers that a service's configuration names, stopped and retired ones too.
func (e *Engine) Baseline(ctx context.Context, s config.Service) ([]Container, error) {
	if len(s.Containers) == 0 {
		found, err := e.list(ctx, filters.Arg("label", ComposeProject+"="+s.Compose.Project), filters.Arg("label", ComposeService+"="+s.Compose.Service))
		return slices.DeleteFunc(found, func(c Container) bool { return !c.Composed() }), err
	}
	var tails []filters.KeyValuePair
	for _, name := range s.Containers {
		tails = append(tails, filters.Arg("name", regexp.QuoteMeta(name[max(0, len(name)-nameTail):])))
	}
	named := func(name string) bool { return slices.Contains(s.Containers, ownName(name)) }
	summaries, err := e.summaries(ctx, tails)
	if err != nil {
		return nil, err
	}
	found, err := e.inspectAll(ctx, slices.DeleteFunc(summaries, func(c container.Summary) bool { return !slices.ContainsFunc(c.Names, named) }))
	return slices.DeleteFunc(found, func(c Container) bool { return !named(c.Name()) }), err
}

// Canaries returns the containers that some release of a service started as canaries or controls.
func (e *Engine) Canaries(ctx context.Context, service string) ([]Container, error) {
	summaries, err := e.summaries(ctx, []filters.KeyValuePair{filters.Arg("label", LabelService+"="+service)})
	if err != nil {
		return nil, err
	}
	return e.inspectAll(ctx, slices.DeleteFunc(summaries, func(c container.Summary) bool {
		return !slices.Contains([]Role{Canary, Control}, Role(c.Labels[LabelRole]))
	}))
}

// Running returns every running container.
func (e *Engine) Running(ctx context.Context) ([]Container, error) {
	return e.list(ctx, filters.Arg("status", container.StateRunning))
}

func (e *Engine) list(ctx context.Context, filter ...filters.KeyValuePair) ([]Container, error) {
	summaries, err := e.summaries(ctx, filter)
	if err != nil {
		return nil, err
	}
	return e.inspectAll(ctx, summaries)
}

func (e *Engine) summaries(ctx context.Context, filter []filters.KeyValuePair) ([]container.Summary, error) {
	if err := e.negotiate(ctx); err != nil {
		return nil, err
	}
	summaries, err := e.api.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filter...)})
	return summaries, e.explain("listing containers", err)
}

func (e *Engine) inspectAll(ctx context.Context, summaries []container.Summary) (found []Container, err error) {
	for _, summary := range summaries {
		c, err := e.inspections.get(time.Now(), summary, func() (Container, error) { return e.Inspect(ctx, summary.ID) })
		if ignoreMissing(err) != nil {
			return nil, err
		}
		if err == nil && c.info.State.Status != container.StateRemoving {
			found = append(found, c)
		}
	}
	slices.SortFunc(found, func(a, b Container) int { return strings.Compare(a.Name(), b.Name()) })
	return found, nil
}

// Inspect reads one container, by name or ID.
func (e *Engine) Inspect(ctx context.Context, name string) (Container, error) {
	info, err := e.api.ContainerInspect(ctx, name)
	return Container{e, info}, e.explain("reading container "+name, err)
}
