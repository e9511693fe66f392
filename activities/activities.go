// Package activities holds the runbook's steps. Each can be repeated, and each that changes something
// first checks that its workflow run holds the service's lock.
package activities

import (
	"context"
	"errors"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"

	"sluice/internal/fleet"
	"sluice/internal/ledger"
	"sluice/internal/outside/docker"
	"sluice/internal/outside/temporal"
	"sluice/internal/preflight"
	"sluice/internal/release"
	"sluice/internal/rollout"
	"sluice/internal/roster"
)

// Activities is the outside world, as the steps see it.
type Activities struct {
	rollout.Systems
	Checker  *preflight.Checker
	Temporal *temporal.Client
}

// Ref names a release. Activities read the rest from the ledger, so that no input can choose an image.
type Ref struct {
	ID string `json:"id"`
}

func (r Ref) releaseID() string { return r.ID }

// hold reads a release whose lock the calling run holds.
func (a *Activities) hold(ctx context.Context, ref Ref) (j rollout.Job, err error) {
	j.Systems = a.Systems
	if j.Release, err = a.Ledger.Release(ctx, ref.ID); err != nil {
		return j, err
	}
	if j.Epoch, err = a.Ledger.Epoch(ctx, j.Release, activity.GetInfo(ctx).WorkflowExecution.RunID); err != nil {
		return j, err
	}
	frozen, err := a.Ledger.Frozen(ctx, j.ID)
	if err != nil {
		return j, err
	}
	if frozen != nil {
		j.Settings = *frozen
	} else if j.Settings, err = a.Roster.Config().Service(j.Service); err != nil {
		return j, release.End(release.Failed, "%v", err)
	}
	return j, nil
}

// with runs one of a held release's operations.
func (a *Activities) with(ctx context.Context, ref Ref, operation func(rollout.Job, context.Context) error) error {
	j, err := a.hold(ctx, ref)
	if err != nil {
		return err
	}
	return operation(j, ctx)
}

// holdPool is hold, with a fresh look at the service's containers that every gateway has been told of.
func (a *Activities) holdPool(ctx context.Context, ref Ref) (rollout.Job, roster.Pool, error) {
	j, err := a.hold(ctx, ref)
	if err != nil {
		return j, roster.Pool{}, err
	}
	p, err := a.Roster.Sync(ctx, j.Service)
	return j, p, err
}

// The types of the errors that are not retried.
const (
	// EndingError carries a release.Ending as its details.
	EndingError = "Ending"
	// NotHolderError tells a run that its release is no longer its own.
	NotHolderError = "NotHolder"
)

// classify marks the errors that a retry cannot cure.
func classify(err error) error {
	ending, ends := errors.AsType[*release.Ending](err)
	_, overridden := errors.AsType[*fleet.OverriddenError](err)
	switch {
	case errors.Is(err, ledger.ErrNotHolder), errors.Is(err, ledger.ErrNotFound):
		return sdk.NewNonRetryableApplicationError(err.Error(), NotHolderError, nil)
	case ends:
	case overridden, docker.IsRefusal(err):
		ending = release.End(release.Failed, "%v", err)
	default:
		return err
	}
	return sdk.NewApplicationErrorWithOptions(ending.Reason, EndingError, sdk.ApplicationErrorOptions{
		NonRetryable: true, Details: []any{ending}, Category: sdk.ApplicationErrorCategoryBenign, // the release reports it
	})
}
