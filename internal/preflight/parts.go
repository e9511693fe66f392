package preflight

import (
	"context"
	"slices"
	"strings"

	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/rollout"
	"sluice/internal/roster"
)

// parts lists what the release will do beside the web service.
func (e *examination) parts() (parts release.Parts) {
	if command := e.pool.Service.Migrate; len(command) > 0 && !e.req.Rollback {
		parts.Migration = &release.Part{Name: strings.Join(command, " "), State: release.PartPending}
	}
	for _, c := range e.pool.Workers {
		parts.Workers = append(parts.Workers, release.Part{Name: rollout.WorkerName(c), State: release.PartPending})
	}
	return parts
}

// checkParts looks at a release's migration and workers, and at what it would leave behind.
func (e *examination) checkParts(ctx context.Context) {
	if e.req.Migration == release.Compatible && len(e.pool.Service.Migrate) == 0 {
		e.warn("migration", "--migration only declares one, and Sluice will run none. To have it run, set services.%s.migrate", e.pool.Name)
	}
	e.checkWorkers(ctx)
	e.checkLeftBehind(ctx, &e.checklist, []roster.Pool{e.pool}, true)
}

// checkUndoes refuses the rollback of a release whose version is no longer the live one.
func (e *examination) checkUndoes(ctx context.Context) bool {
	if e.req.Undoes == "" {
		return true
	}
	live, err := e.Ledger.LiveRelease(ctx, e.pool.Name)
	if e.reached("ledger", err) && live != e.req.Undoes {
		e.refuse("rollback", "the version of release %s is no longer live, so there is nothing to undo", e.req.Undoes)
	}
	return live == e.req.Undoes
}

func (e *examination) checkWorkers(ctx context.Context) {
	p := e.pool
	for _, name := range p.Service.Workers {
		named := func(c docker.Container) bool { return c.OwnName() == name || c.Label(docker.ComposeService) == name }
		if !slices.ContainsFunc(p.Workers, named) {
			e.warn("workers", "worker %s has no container, so none will follow %s. Start it, or correct services.%[2]s.workers",
				name, p.Name)
		}
	}
	if e.req.Rollback {
		return
	}
	for _, c := range p.Workers {
		// An image that is gone tells nothing, and the worker must still stay up.
		own, ownErr := c.Engine.Image(ctx, c.ImageID())
		web, webErr := c.Engine.Image(ctx, p.State.Live.ImageID)
		switch {
		case c.RemovesItself():
			e.refuse("workers", "worker %s was run with --rm, so it could not be brought back if its successor failed. "+
				"Run it with --restart instead", c.Name())
		case ownErr == nil && webErr == nil && c.RunsDefaultOf(own) && !slices.Equal(own.Command(), web.Command()):
			e.refuse("workers", "worker %s runs the default command of %s, and on the image of %s it would run %q instead. "+
				"Give it a command of its own, or take it out of workers", c.Name(), c.Image(), p.Name, web.Command())
		case e.doctor() && c.ImageID() != p.State.Live.ImageID && p.Release == nil && ownErr == nil && own.Content != web.Content:
			e.warn("workers", "worker %s runs %s, and %s runs %s. It follows at the next release",
				c.Name(), c.Image(), p.Name, p.State.Live.Name)
		}
	}
}

// checkLeftBehind warns of each container that runs a service's repository and that no release would move.
func (k *Checker) checkLeftBehind(ctx context.Context, c *checklist, pools []roster.Pool, releasing bool) {
	listings := map[*docker.Engine][]docker.Resident{}
	managed := map[string]bool{}
	for name := range k.Roster.Config().Services {
		p := k.Roster.Latest(name)
		for _, container := range slices.Concat(p.Own, p.Workers) {
			managed[container.ID()] = true
		}
	}
	for _, p := range pools {
		for _, engine := range k.Roster.Engines(p.Service) {
			if _, listed := listings[engine]; !listed {
				listings[engine], _ = engine.Residents(ctx) // an engine that is away is reported elsewhere
			}
			for _, n := range listings[engine] {
				if !managed[n.ID] && leftBehind(n, p, releasing) {
					name := n.Name
					if len(p.Service.Containers) == 0 {
						name = n.Service
					}
					c.warn("workers", "%s runs %s, from the repository of %s, and no release moves it. "+
						"If it should follow, add %s to services.%[3]s.workers",
						n.Name, n.Image, p.Name, name)
				}
			}
		}
	}
}

// leftBehind reports whether a container belongs with a service and runs another version, or will after a release.
func leftBehind(n docker.Resident, p roster.Pool, releasing bool) bool {
	live := p.State.Live
	if live.Name == "" || p.Service.Singleton || len(p.Own) == 0 || n.Project != p.Own[0].Label(docker.ComposeProject) {
		return false
	}
	earlier := slices.ContainsFunc(p.State.Past, func(v release.Version) bool { return v.ImageID == n.ImageID })
	related := earlier || n.ImageID == live.ImageID || docker.Repository(n.Image) == docker.Repository(live.Image)
	return related && (releasing || n.ImageID != live.ImageID)
}
