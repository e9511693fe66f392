package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// parallelism is how many containers are started or stopped at once.
const parallelism = 4

// StartCanary grows the canary pool to fit a share of traffic, and waits until all of it is ready.
// It returns the pool's size.
func (j Job) StartCanary(ctx context.Context, percent float64) (int, error) {
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil {
		return 0, err
	}
	templates := spread(p.Templates())
	if len(templates) == 0 {
		if len(p.Canaries) > 0 {
			return len(p.Canaries), nil
		}
		return 0, release.End(release.Failed, "the baseline's containers are gone, so there is nothing to clone")
	}
	size := max(release.PoolSize(percent, max(len(templates), len(roster.Fit(p.Baseline())))), regions(templates))
	env, err := j.envChange(ctx)
	if err != nil {
		return 0, err
	}
	maps.Copy(env, setting(j.Settings.CanaryEnv))
	group := &errgroup.Group{}
	group.SetLimit(parallelism)
	for i := range size {
		name, template := fmt.Sprint(j.containerName("canary"), "-", i+1), templates[i%len(templates)]
		if at := slices.IndexFunc(p.Canaries, func(c docker.Container) bool { return c.Name() == name }); at >= 0 && p.Canaries[at].Started() {
			continue
		} else if at >= 0 { // created before a crash, on a host that it must stay on
			if k := slices.IndexFunc(templates, func(t docker.Container) bool { return t.Engine == p.Canaries[at].Engine }); k >= 0 {
				template = templates[k]
			}
		}
		launch := func() error {
			canary, err := j.clone(ctx, template, docker.Change{Name: name, Role: docker.Canary, Env: env})
			if err != nil {
				return err
			}
			return start(ctx, canary)
		}
		if j.Request.Rollback {
			group.Go(launch)
		} else {
			group.Go(func() error { return template.Engine.InTurn(ctx, launch) })
		}
	}
	noControl := j.startControls(ctx, p)
	if err := group.Wait(); err != nil {
		return 0, err
	}
	if err := j.awaitReady(ctx, func(p roster.Pool) []docker.Container { return p.Canaries }); err != nil {
		return 0, err
	}
	return max(size, len(p.Canaries)), j.settleControls(ctx, noControl)
}

// spread orders containers so that every region, and then every host, comes before any has a second.
func spread(containers []docker.Container) []docker.Container {
	rank, inRegion, onHost := map[string]int{}, map[string]int{}, map[string]int{}
	for _, c := range containers {
		rank[c.ID()] = onHost[c.Engine.Name] + min(inRegion[c.Engine.Host.Region], 1)
		inRegion[c.Engine.Host.Region]++
		onHost[c.Engine.Name]++
	}
	return slices.SortedStableFunc(slices.Values(containers), func(a, b docker.Container) int { return rank[a.ID()] - rank[b.ID()] })
}

// regions counts the regions, each of which needs a canary because gateways prefer their own.
func regions(containers []docker.Container) int {
	seen := map[string]bool{}
	for _, c := range containers {
		seen[c.Engine.Host.Region] = true
	}
	return len(seen)
}

// RemoveCanary drains and deletes the canaries of a release that will not be promoted, keeping a log.
func (j Job) RemoveCanary(ctx context.Context) error {
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil {
		return err
	}
	// The one that died has the log worth reading. The roster shares the pool's slices, so a copy is sorted.
	p.Canaries = slices.SortedStableFunc(slices.Values(p.Canaries), func(x, y docker.Container) int { return len(y.Death()) - len(x.Death()) })
	if err := j.stop(ctx, slices.Concat(p.Canaries, p.Controls)); err != nil {
		return err
	}
	if err := j.removeControls(ctx, p); err != nil {
		return err
	}
	for _, c := range p.Canaries {
		if err := errors.Join(j.saveLog(ctx, c), c.Discard(ctx)); err != nil {
			return err
		}
	}
	if project := j.Settings.Compose.Project; project != "" && len(p.Baseline()) == 0 {
		for _, c := range p.Canaries {
			if err := c.Engine.FinishDown(ctx, project, c.Networks()); err != nil {
				return err
			}
		}
	}
	return j.clearWeights(ctx)
}
