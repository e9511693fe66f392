package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/config"
	"sluice/internal/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// RecordPromotion makes the canary's version the live one. A rollback also blocks the one it removes.
func (a *Activities) RecordPromotion(ctx context.Context, ref Ref) error {
	h, err := a.hold(ctx, ref)
	if err != nil {
		return err
	}
	if req := h.Request; req.Rollback && !req.NoBlock {
		reason := strings.TrimSuffix(fmt.Sprintf("rolled back to %s by %s: %s", h.Canary.Name, req.Actor, req.Reason), ": ")
		if err := a.Ledger.Block(ctx, release.Block{Service: h.Service, Version: h.Baseline, Reason: reason, Release: h.ID, Actor: req.Actor}); err != nil {
			return err
		}
	}
	return errors.Join(a.Ledger.Promote(ctx, h.Release), a.Ledger.SetDrift(ctx, h.Service, ""))
}

// Replacing is the input of ReplaceContainer.
type Replacing struct {
	Ref
	// Labels tell Compose that a replacement is up to date.
	Labels ComposeLabels `json:"labels,omitempty"`
}

// ReplaceContainer replaces one of the owner's containers with one that runs the new version, and
// reports whether more are left. The old one is the only record of its settings, so it is deleted last.
func (a *Activities) ReplaceContainer(ctx context.Context, in Replacing) (more bool, err error) {
	h, p, err := a.holdPool(ctx, in.Ref)
	if err != nil || h.service.Promotion == config.Keep {
		return false, err
	}
	waiting := slices.DeleteFunc(slices.Clone(p.Own), func(c docker.Container) bool { return p.Promoted(c) && !c.Retired() })
	if len(waiting) == 0 {
		return false, nil
	}
	old := waiting[max(0, slices.IndexFunc(waiting, docker.Container.Retired))]
	if !old.Retired() {
		if err := a.Fleet.Drain(ctx, h.Service, old.InstanceID(), h.service.DrainTime()); err != nil {
			return false, err
		}
	}
	err = a.replace(ctx, h, old, in.Labels[old.Engine.Name])
	if _, final := errors.AsType[*release.Ending](err); final || docker.IsRefusal(err) {
		return false, a.reinstate(ctx, h, old, err)
	}
	return len(waiting) > 1, err
}

func (a *Activities) replace(ctx context.Context, h held, old docker.Container, labels map[string]string) error {
	env, err := a.envChange(ctx, h)
	if err != nil {
		return err
	}
	if err := old.Retire(ctx, h.ID); err != nil {
		return err
	}
	// The replacement is created first, because a container run with --rm is gone once it stops.
	replacement, err := a.clone(ctx, h, old, docker.Change{Name: old.OwnName(), Role: docker.Replacement, Env: env, Labels: labels})
	if err != nil {
		return err
	}
	// The old address leaves the gateways before the replacement can inherit it.
	if _, err := a.Roster.Sync(ctx, h.Service); err != nil {
		return err
	}
	if err := old.Stop(ctx); err != nil {
		return err
	}
	if err := start(ctx, replacement); err != nil {
		return err
	}
	if err := a.awaitReady(ctx, h, func(p roster.Pool) []docker.Container {
		return slices.DeleteFunc(slices.Clone(p.Own), func(c docker.Container) bool { return c.ID() != replacement.ID() })
	}); err != nil {
		return err
	}
	return old.Remove(ctx)
}

// reinstate gives up on a replacement. The canaries stay, as the pool that serves the new version.
func (a *Activities) reinstate(ctx context.Context, h held, old docker.Container, cause error) error {
	if _, err := old.Engine.Inspect(ctx, old.ID()); err == nil {
		if failed, err := old.Engine.Inspect(ctx, old.OwnName()); err == nil && failed.Label(docker.LabelRelease) == h.ID {
			log, _ := failed.LastLines(ctx) // some logging drivers cannot be read
			if err := errors.Join(a.Ledger.SaveLog(ctx, h.ID, log), failed.Remove(ctx)); err != nil {
				return err
			}
		}
		_ = old.Reinstate(ctx) // if something else has the name, the retired one serves as the record
	}
	return release.End(release.Failed, "%s is committed and its canaries keep serving, but container %s could not be replaced: %v. To go back: sluice rollback %s",
		h.Canary.Name, old.OwnName(), cause, h.Service)
}

// RemoveSurplus drains and deletes what the promotion has made needless: the canaries or, if they are
// kept, the old baseline.
func (a *Activities) RemoveSurplus(ctx context.Context, ref Ref) error {
	h, p, err := a.holdPool(ctx, ref)
	if err != nil {
		return err
	}
	staying, old, canaries := func(p roster.Pool) []docker.Container { return p.Own }, p.Kept, p.Canaries
	if h.service.Promotion == config.Keep || len(p.Own) == 0 {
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
	if err := a.awaitReady(ctx, h, staying); err != nil {
		return err
	}
	if err := a.stop(ctx, h, slices.Concat(old, canaries)); err != nil {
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
	return a.clearWeights(ctx, h)
}
