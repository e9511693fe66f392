package docker

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"

	"sluice/internal/config"
)

// Baseline returns the containers that a service's configuration names, stopped and retired ones too.
func (e *Engine) Baseline(ctx context.Context, s config.Service) ([]Container, error) {
	filter := filters.NewArgs()
	for _, name := range s.Containers {
		// The engine compiles the pattern anew for each container, which takes twice as long if it starts with ^.
		filter.Add("name", regexp.QuoteMeta(name)+"("+retiredMark+"|$)")
	}
	if len(s.Containers) == 0 {
		filter.Add("label", ComposeProject+"="+s.Compose.Project)
		filter.Add("label", ComposeService+"="+s.Compose.Service)
	}
	found, err := e.list(ctx, filter)
	return slices.DeleteFunc(found, func(c Container) bool {
		return !slices.Contains(s.Containers, c.OwnName()) && (len(s.Containers) > 0 || !c.Composed())
	}), err
}

// Canaries returns the containers that some release of a service started as canaries.
func (e *Engine) Canaries(ctx context.Context, service string) ([]Container, error) {
	return e.list(ctx, filters.NewArgs(filters.Arg("label", LabelService+"="+service), filters.Arg("label", LabelRole+"="+string(Canary))))
}

// Running returns every running container.
func (e *Engine) Running(ctx context.Context) ([]Container, error) {
	return e.list(ctx, filters.NewArgs(filters.Arg("status", container.StateRunning)))
}

func (e *Engine) list(ctx context.Context, filter filters.Args) (found []Container, err error) {
	summaries, err := e.api.ContainerList(ctx, container.ListOptions{All: true, Filters: filter})
	if err != nil {
		return nil, e.explain("listing containers", err)
	}
	for _, summary := range summaries {
		c, err := e.Inspect(ctx, summary.ID)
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
