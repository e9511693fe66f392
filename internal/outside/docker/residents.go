package docker

import (
	"context"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
)

// Resident is a running container, as a listing shows it.
type Resident struct {
	ID, Name, Image, ImageID string
	// Project and Service are its names in Compose, if any.
	Project, Service string
}

// Residents lists the containers that run for good: not those of "compose run", nor those that Sluice runs for a while.
func (e *Engine) Residents(ctx context.Context) (all []Resident, err error) {
	summaries, err := e.summaries(ctx, []filters.KeyValuePair{
		filters.Arg("status", container.StateRunning), filters.Arg("status", container.StateRestarting),
	})
	for _, s := range summaries {
		if role := Role(s.Labels[LabelRole]); role != "" && role != Replacement || s.Labels[composeOneOff] == "True" || len(s.Names) == 0 {
			continue
		}
		n := Resident{s.ID, ownName(s.Names[len(s.Names)-1]), s.Image, s.ImageID, s.Labels[ComposeProject], s.Labels[ComposeService]}
		if strings.HasPrefix(n.Image, "sha256:") { // its tag has moved, and only a closer look tells what that was
			if c, err := e.Inspect(ctx, s.ID); err == nil {
				n.Image = c.Image()
			}
		}
		all = append(all, n)
	}
	return all, err
}
