package activities

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sluice/internal/release"
	"sluice/internal/rollout"
)

// Shift is a share of traffic for the canary. Sequence rises with each shift of a release.
type Shift struct {
	Ref
	Sequence int64   `json:"sequence"`
	Percent  float64 `json:"percent"`
}

// PinBaseline keeps the baseline's image for rollback, and holds Compose to it.
func (a *Activities) PinBaseline(ctx context.Context, ref Ref) error {
	return a.with(ctx, ref, rollout.Job.PinBaseline)
}

// StartCanary grows the canary pool to fit a share of traffic, and returns its size once it is ready.
func (a *Activities) StartCanary(ctx context.Context, s Shift) (int, error) {
	j, err := a.hold(ctx, s.Ref)
	if err != nil {
		return 0, err
	}
	return j.StartCanary(ctx, s.Percent)
}

// SetWeights arms the guard and splits the traffic.
func (a *Activities) SetWeights(ctx context.Context, s Shift) error {
	j, p, err := a.holdPool(ctx, s.Ref)
	if err != nil {
		return err
	}
	return j.Split(ctx, p, s.Sequence, s.Percent)
}

// RemoveCanary drains and deletes the canaries of a release that will not be promoted.
func (a *Activities) RemoveCanary(ctx context.Context, ref Ref) error {
	return a.with(ctx, ref, rollout.Job.RemoveCanary)
}

// RecordPromotion makes the canary's version the live one. A rollback also blocks the one it removes.
func (a *Activities) RecordPromotion(ctx context.Context, ref Ref) error {
	h, err := a.hold(ctx, ref)
	if err != nil {
		return err
	}
	if req := h.Request; req.Rollback && !req.NoBlock {
		reason := strings.TrimSuffix(fmt.Sprintf("rolled back to %s by %s: %s", h.Canary.Name, req.Actor, req.Reason), ": ")
		block := release.Block{Service: h.Service, Version: h.Baseline, Reason: reason, Release: h.ID, Actor: req.Actor}
		if err := a.Ledger.Block(ctx, block); err != nil {
			return err
		}
	}
	return errors.Join(a.Ledger.Promote(ctx, h.Release), a.Ledger.SetDrift(ctx, h.Service, ""))
}

// PinVersion writes the promoted version where Compose will read it.
func (a *Activities) PinVersion(ctx context.Context, ref Ref) error {
	return a.with(ctx, ref, rollout.Job.PinVersion)
}

// ReplaceContainer replaces one of the owner's containers, and reports whether more are left.
func (a *Activities) ReplaceContainer(ctx context.Context, ref Ref) (more bool, err error) {
	j, err := a.hold(ctx, ref)
	if err != nil {
		return false, err
	}
	return j.ReplaceContainer(ctx)
}

// RemoveSurplus drains and deletes what the promotion has made needless.
func (a *Activities) RemoveSurplus(ctx context.Context, ref Ref) error {
	return a.with(ctx, ref, rollout.Job.RemoveSurplus)
}

// PruneImages lets go of the images that no service can roll back to.
func (a *Activities) PruneImages(ctx context.Context, ref Ref) error {
	return a.with(ctx, ref, rollout.Job.PruneImages)
}
