package rollout

import (
	"context"
	"errors"
	"slices"

	"sluice/internal/config"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// ReplaceContainer replaces the next of the owner's containers with ones that run the new version, and
// reports whether more are left. An old one is the only record of its settings, so it is deleted last.
func (j Job) ReplaceContainer(ctx context.Context) (more bool, err error) {
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil || j.Settings.Promotion == config.Keep {
		return false, err
	}
	if err := j.removeControls(ctx, p); err != nil {
		return false, err
	}
	waiting := slices.DeleteFunc(slices.Clone(p.Own), func(c docker.Container) bool { return p.Promoted(c) && !c.Retired() })
	// Those that an earlier attempt began on come first.
	batch := slices.DeleteFunc(slices.Clone(waiting), func(c docker.Container) bool { return !c.Retired() })
	if len(batch) == 0 && len(waiting) > 0 {
		batch = slices.DeleteFunc(slices.Clone(waiting), func(c docker.Container) bool { return c.Engine != waiting[0].Engine })
		batch = batch[:min(len(batch), batchSize(len(p.Own), len(p.Own)-len(waiting), len(roster.Fit(p.Canaries))))]
	}
	return len(waiting) > len(batch), each(batch, func(old docker.Container) error { return j.replaceOrReinstate(ctx, old) })
}

// batchSize is how many containers are replaced at once. The canaries carry the gateways' traffic meanwhile, but
// other containers may call the service by name, so three quarters of it stay up. The first goes alone, in case
// replacements cannot start.
func batchSize(replicas, replaced, canaries int) int {
	if replaced == 0 {
		return 1
	}
	return max(1, min(replicas/4, canaries))
}

func (j Job) replaceOrReinstate(ctx context.Context, old docker.Container) error {
	if !old.Retired() {
		if err := j.drain(ctx, old); err != nil {
			return err
		}
	}
	err := j.replace(ctx, old)
	if _, final := errors.AsType[*release.Ending](err); final || docker.IsRefusal(err) {
		return j.reinstate(ctx, old, err)
	}
	return err
}

// succeed retires a container and creates its replacement, without stopping the one or starting the other. That
// order matters, because a container run with --rm is gone once it stops. It completes old with its hooks.
func (j Job) succeed(ctx context.Context, old *docker.Container) (replacement docker.Container, err error) {
	env, err := j.envChange(ctx)
	if err != nil {
		return replacement, err
	}
	if *old, err = describe(ctx, j.ID, *old); err != nil {
		return replacement, err
	}
	if err := old.Retire(ctx, j.ID); err != nil {
		return replacement, err
	}
	return j.clone(ctx, *old, docker.Change{Name: old.OwnName(), Role: docker.Replacement, Env: env})
}

func (j Job) replace(ctx context.Context, old docker.Container) error {
	replacement, err := j.succeed(ctx, &old)
	if err != nil {
		return err
	}
	// The old address leaves the gateways before the replacement can inherit it.
	if _, err := j.Roster.Sync(ctx, j.Service); err != nil {
		return err
	}
	if err := old.Stop(ctx); err != nil {
		return err
	}
	if err := start(ctx, replacement); err != nil {
		return err
	}
	if err := j.awaitReady(ctx, func(p roster.Pool) []docker.Container {
		return slices.DeleteFunc(slices.Clone(p.Own), func(c docker.Container) bool { return c.ID() != replacement.ID() })
	}); err != nil {
		return err
	}
	return old.Remove(ctx)
}

// reinstate gives up on a replacement. The canaries stay, as the pool that serves the new version.
func (j Job) reinstate(ctx context.Context, old docker.Container, cause error) error {
	if _, err := old.Engine.Inspect(ctx, old.ID()); err == nil {
		if failed, err := old.Engine.Inspect(ctx, old.OwnName()); err == nil && failed.Label(docker.LabelRelease) == j.ID {
			if err := errors.Join(j.saveLog(ctx, failed), failed.Remove(ctx)); err != nil {
				return err
			}
		}
		_ = old.Reinstate(ctx) // if something else has the name, the retired one serves as the record
	}
	return release.End(release.Failed, "%s is committed and its canaries keep serving, but container %s could not be replaced: %v. To go back: sluice rollback %s",
		j.Canary.Name, old.OwnName(), cause, j.Service)
}

// RemoveSurplus drains and deletes what the promotion has made needless: the canaries or, if they are
// kept, the old baseline.
func (j Job) RemoveSurplus(ctx context.Context) error {
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil {
		return err
	}
	if err := j.removeControls(ctx, p); err != nil {
		return err
	}
	staying, old, canaries := func(p roster.Pool) []docker.Container { return p.Own }, p.Kept, p.Canaries
	if j.Settings.Promotion == config.Keep || len(p.Own) == 0 {
		staying, canaries = func(p roster.Pool) []docker.Container { return p.Canaries }, nil
		old = slices.DeleteFunc(p.Baseline(), p.Promoted)
	}
	for _, c := range staying(p) {
		if !c.Running() {
			if err := start(ctx, c); err != nil {
				return err
			}
		}
	}
	if err := j.awaitReady(ctx, staying); err != nil {
		return err
	}
	if err := j.stop(ctx, slices.Concat(old, canaries)); err != nil {
		return err
	}
	remove := func(c docker.Container) error { return c.Remove(ctx) }
	if err := errors.Join(each(old, remove), discard(ctx, canaries)); err != nil {
		return err
	}
	return j.clearWeights(ctx)
}
