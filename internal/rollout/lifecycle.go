package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"sluice/internal/config"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
	"sluice/internal/timespan"
)

// envChange sets the new version's variables, and puts back those that only the old version had changed.
func (j Job) envChange(ctx context.Context) (map[string]*string, error) {
	originals, err := j.Ledger.Originals(ctx, j.Service)
	env := map[string]*string{}
	for name := range j.Baseline.Env {
		if !j.Request.Up { // then the owner has given it a new value
			env[name] = originals[name]
		}
	}
	maps.Copy(env, setting(j.Canary.Env))
	return env, err
}

// containerName is that of a container which plays a part in the release.
func (j Job) containerName(part string) string {
	return strings.ReplaceAll(j.Service, "+", "-") + "-" + part + "-" + j.ID
}

// clone creates a container that runs the release's version.
func (j Job) clone(ctx context.Context, original docker.Container, change docker.Change) (clone docker.Container, err error) {
	change.Service, change.Release, change.Version, change.Settings = j.Service, j.ID, j.Canary.Name, j.Canary.Settings
	change.ShareVolumes = j.Settings.ShareMounts
	if change.Image, err = original.Engine.ImageOf(ctx, j.Canary); err != nil {
		return clone, err
	}
	if change.Model, err = j.newSettings(ctx, original); err != nil {
		return clone, err
	}
	if change.Model == nil {
		change.MovePort = [2]int{j.Baseline.Port.Or(j.Settings.Port), j.Canary.Port.Or(j.Settings.Port)}
		if original, err = describe(ctx, j.ID, original); err != nil {
			return clone, err
		}
	}
	mode, err := original.Engine.AddressMode(ctx, j.Settings)
	if err != nil {
		return clone, err
	}
	if mode == config.ByPublished {
		change.PublishPort = j.Canary.Port.Or(j.Settings.Port)
	}
	if change.Role == docker.Replacement && original.Composed() {
		if err := j.followPin(ctx, original, &change); err != nil {
			return clone, err
		}
	}
	return original.Clone(ctx, change)
}

// followPin gives a replacement the labels and the image's name that Compose would have given it.
func (j Job) followPin(ctx context.Context, original docker.Container, change *docker.Change) error {
	pins, err := j.Ledger.Pins(ctx, j.Service)
	pin := composedOf(original, pins).pin
	if err != nil || pin.Release != j.ID {
		return err
	}
	change.Labels = pin.Labels
	// A prune spares only the name that a container was made from.
	image, err := named(ctx, original.Engine, cmp.Or(pin.Pinned, pin.Ref))
	if image.ID == change.Image.ID {
		change.Image = image
	}
	return err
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

// saveLog keeps a container's last lines with the release, without what they repeat of replayed requests.
func (j Job) saveLog(ctx context.Context, c docker.Container) error {
	log, _ := c.LastLines(ctx) // some logging drivers cannot be read
	return j.Ledger.SaveLog(ctx, j.ID, j.Fleet.Mask(ctx, j.Service, j.Settings.Routing, log))
}

const resyncEvery = 2 * time.Second

// awaitReady waits until Docker's health check and every gateway's pass for the chosen containers.
func (j Job) awaitReady(ctx context.Context, choose func(roster.Pool) []docker.Container) error {
	for began, synced := time.Now(), (time.Time{}); ; {
		// Docker's events keep the roster fresh, so most rounds need ask only the gateways.
		p := j.Roster.Latest(j.Service)
		if time.Since(synced) > resyncEvery || p.Err() != nil {
			var err error
			if p, err = j.Roster.Sync(ctx, j.Service); err != nil {
				return err
			}
			synced = time.Now()
		}
		why, err := j.unready(ctx, choose(p))
		if err != nil || why == "" {
			return err
		}
		waited := time.Since(began)
		if waited > j.Settings.ReadyTime() {
			return release.End(release.Failed, "not ready after %s: %s. Check port and health_path, or raise ready_timeout", j.Settings.ReadyTime(), why)
		}
		if err := timespan.Sleep(ctx, min(40*time.Millisecond+waited/10, 500*time.Millisecond)); err != nil {
			return err
		}
	}
}

func (j Job) unready(ctx context.Context, containers []docker.Container) (why string, err error) {
	if len(containers) == 0 {
		return "", release.End(release.Failed, "the new container was removed before it was ready")
	}
	var ids []string
	for _, c := range containers {
		if death := c.Death(); death != "" && c.Label(docker.LabelRelease) == j.ID && (!c.Running() || j.Step == 0) {
			if j.Step > 0 && c.Role() == docker.Canary {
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
	return j.Fleet.Unready(ctx, j.Service, ids)
}

// stop stops containers, each only after it has left every gateway and its requests have ended.
func (j Job) stop(ctx context.Context, containers []docker.Container) error {
	return each(containers, func(c docker.Container) error {
		if err := j.drain(ctx, c); err != nil {
			return err
		}
		return c.Stop(ctx)
	})
}

func discard(ctx context.Context, containers []docker.Container) error {
	return each(containers, func(c docker.Container) error { return c.Discard(ctx) })
}

// each works on all the containers at once, and waits for them all. An error that is worth a retry comes before an
// ending, so that no container is left halfway.
func each(containers []docker.Container, work func(docker.Container) error) error {
	errs := make([]error, len(containers))
	var wg sync.WaitGroup
	for i, c := range containers {
		wg.Go(func() { errs[i] = work(c) })
	}
	wg.Wait()
	for _, err := range errs {
		if _, final := errors.AsType[*release.Ending](err); err != nil && !final {
			return err
		}
	}
	return cmp.Or(errs...)
}
