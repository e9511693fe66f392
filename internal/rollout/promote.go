package rollout

import (
	"context"
	"errors"
	"slices"

	"sluice/internal/config"
	"sluice/internal/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// ReplaceContainer replaces one of the owner's containers with one that runs the new version, and
// reports whether more are left. The old one is the only record of its settings, so it is deleted last.
func (j Job) ReplaceContainer(ctx context.Context) (more bool, err error) {
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil || j.Settings.Promotion == config.Keep {
		return false, err
	}
	if err := j.removeControls(ctx, p); err != nil {
		return false, err
	}
	waiting := slices.DeleteFunc(slices.Clone(p.Own), func(c docker.Container) bool { return p.Promoted(c) && !c.Retired() })
	if len(waiting) == 0 {
		return false, nil
	}
	old := waiting[max(0, slices.IndexFunc(waiting, docker.Container.Retired))]
	if !old.Retired() {
		if err := j.drain(ctx, old); err != nil {
			return false, err
		}
	}
	err = j.replace(ctx, old)
	if _, final := errors.AsType[*release.Ending](err); final || docker.IsRefusal(err) {
		return false, j.reinstate(ctx, old, err)
	}
	return len(waiting) > 1, err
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
			log, _ := failed.LastLines(ctx) // some logging drivers cannot be read
			if err := errors.Join(j.Ledger.SaveLog(ctx, j.ID, log), failed.Remove(ctx)); err != nil {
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
	for _, c := range old {
		err = errors.Join(err, c.Remove(ctx))
	}
	for _, c := range canaries {
		err = errors.Join(err, c.Discard(ctx))
	}
	if err != nil {
		return err
	}
	return j.clearWeights(ctx)
}
