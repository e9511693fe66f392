package activities

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/config"
	"sluice/internal/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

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

const resyncEvery = 2 * time.Second

// awaitReady waits until Docker's health check and every gateway's pass for the chosen containers.
func (a *Activities) awaitReady(ctx context.Context, h held, choose func(roster.Pool) []docker.Container) error {
	for began, synced := time.Now(), (time.Time{}); ; {
		// Docker's events keep the roster fresh, so most rounds need ask only the gateways.
		p := a.Roster.Latest(h.Service)
		if time.Since(synced) > resyncEvery || p.Err() != nil {
			var err error
			if p, err = a.Roster.Sync(ctx, h.Service); err != nil {
				return err
			}
			synced = time.Now()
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
