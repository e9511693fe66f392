package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/config"
	"sluice/internal/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// parallelism is how many containers are started or stopped at once.
const parallelism = 4

// StartCanary grows the canary pool to fit a share of traffic, and waits until all of it is ready.
// It returns the pool's size.
func (a *Activities) StartCanary(ctx context.Context, s Shift) (int, error) {
	h, p, err := a.holdPool(ctx, s.Ref)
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
	size := max(release.PoolSize(s.Percent, max(len(templates), len(roster.Fit(p.Baseline())))), regions(templates))
	env, err := a.envChange(ctx, h)
	if err != nil {
		return 0, err
	}
	for name, value := range h.service.CanaryEnv {
		env[name] = &value
	}
	group := &errgroup.Group{}
	group.SetLimit(parallelism)
	for i := range size {
		name, template := fmt.Sprintf("%s-canary-%s-%d", strings.ReplaceAll(h.Service, "+", "-"), h.ID, i+1), templates[i%len(templates)]
		if j := slices.IndexFunc(p.Canaries, func(c docker.Container) bool { return c.Name() == name }); j >= 0 && p.Canaries[j].Started() {
			continue
		} else if j >= 0 { // created before a crash, on a host that it must stay on
			if k := slices.IndexFunc(templates, func(t docker.Container) bool { return t.Engine == p.Canaries[j].Engine }); k >= 0 {
				template = templates[k]
			}
		}
		group.Go(func() error {
			canary, err := a.clone(ctx, h, template, docker.Change{Name: name, Role: docker.Canary, Env: env})
			if err != nil {
				return err
			}
			return start(ctx, canary)
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	return max(size, len(p.Canaries)), a.awaitReady(ctx, h, func(p roster.Pool) []docker.Container { return p.Canaries })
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

// envChange sets the new version's variables, and puts back those that only the old version had changed.
func (a *Activities) envChange(ctx context.Context, h held) (map[string]*string, error) {
	originals, err := a.Ledger.Originals(ctx, h.Service)
	env := map[string]*string{}
	for name := range h.Baseline.Env {
		env[name] = originals[name]
	}
	for name, value := range h.Canary.Env {
		env[name] = &value
	}
	return env, err
}

// clone creates a container that runs the release's version.
func (a *Activities) clone(ctx context.Context, h held, original docker.Container, change docker.Change) (clone docker.Container, err error) {
	change.Service, change.Release, change.Version = h.Service, h.ID, h.Canary.Name
	if change.Image, err = original.Engine.ImageOf(ctx, h.Canary); err != nil {
		return clone, err
	}
	mode, err := original.Engine.AddressMode(ctx, h.service)
	if err != nil {
		return clone, err
	}
	if mode == config.ByPublished {
		change.PublishPort = h.service.Port
	}
	return original.Clone(ctx, change)
}

// start ends the release if the engine has tried to run the container and could not.
func start(ctx context.Context, c docker.Container) error {
	err := c.Start(ctx)
	if err != nil {
		if now, readErr := c.Engine.Inspect(ctx, c.ID()); readErr == nil && now.StartFailed() {
			return release.End(release.Failed, "%v", err)
		}
	}
	return err
}

// awaitReady waits until Docker's health check and every gateway's pass for the chosen containers.
func (a *Activities) awaitReady(ctx context.Context, h held, choose func(roster.Pool) []docker.Container) error {
	for began := time.Now(); ; {
		p, err := a.Roster.Sync(ctx, h.Service)
		if err != nil {
			return err
		}
		why, err := a.unready(ctx, h, choose(p))
		if err != nil || why == "" {
			return err
		}
		waited := time.Since(began)
		if waited > h.service.ReadyTime() {
			return release.End(release.Failed, "not ready after %s: %s. Check port and health_path, or raise ready_timeout", h.service.ReadyTime(), why)
		}
		if err := sleep(ctx, min(40*time.Millisecond+waited/10, 500*time.Millisecond)); err != nil {
			return err
		}
	}
}

func (a *Activities) unready(ctx context.Context, h held, containers []docker.Container) (why string, err error) {
	if len(containers) == 0 {
		return "", release.End(release.Failed, "the new container was removed before it was ready")
	}
	var ids []string
	for _, c := range containers {
		if death := c.Death(); death != "" && c.Label(docker.LabelRelease) == h.ID && (!c.Running() || h.Step == 0) {
			if h.Step > 0 && c.Role() == docker.Canary {
				continue // it has served, so the container rule is what judges it
			}
			return "", release.End(release.Failed, "%s %s before it was ready", c.Name(), death)
		}
		if !c.Fit() {
			why = fmt.Sprintf("Docker's health check of %s says %q", c.Name(), c.Health())
		}
		ids = append(ids, c.InstanceID())
	}
	if why != "" {
		return why, nil
	}
	return a.Fleet.Unready(ctx, h.Service, ids)
}

// RemoveCanary drains and deletes the canaries of a release that will not be promoted, keeping a log.
func (a *Activities) RemoveCanary(ctx context.Context, ref Ref) error {
	h, p, err := a.holdPool(ctx, ref)
	if err != nil {
		return err
	}
	// The one that died has the log worth reading.
	slices.SortStableFunc(p.Canaries, func(x, y docker.Container) int { return len(y.Death()) - len(x.Death()) })
	if err := a.stop(ctx, h, p.Canaries); err != nil {
		return err
	}
	for _, c := range p.Canaries {
		log, _ := c.LastLines(ctx) // some logging drivers cannot be read
		if err := errors.Join(a.Ledger.SaveLog(ctx, h.ID, log), c.Discard(ctx)); err != nil {
			return err
		}
	}
	return a.clearWeights(ctx, h)
}

// stop stops containers, each only after it has left every gateway and its requests have ended.
func (a *Activities) stop(ctx context.Context, h held, containers []docker.Container) error {
	group := &errgroup.Group{}
	for _, c := range containers {
		group.Go(func() error {
			if err := a.Fleet.Drain(ctx, h.Service, c.InstanceID(), h.service.DrainTime()); err != nil {
				return err
			}
			return c.Stop(ctx)
		})
	}
	return group.Wait()
}

// clearWeights removes the release's overrides, once the gateways have dropped the containers that left.
func (a *Activities) clearWeights(ctx context.Context, h held) error {
	if _, err := a.Roster.Sync(ctx, h.Service); err != nil {
		return err
	}
	guard, err := a.guard(ctx, h, 0)
	if err != nil {
		return err
	}
	return a.Fleet.ClearSplit(ctx, h.Service, guard)
}
