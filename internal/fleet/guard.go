package fleet

import (
	"context"
	"errors"
	"time"

	"sluice/internal/bake"
	"sluice/internal/gateway/api"
)

// Trip stops the canary on every gateway that answers. If any has tripped, the status says so even
// when the error names others that have not.
func (f *Fleet) Trip(ctx context.Context, service string, trip api.Trip) (api.GuardStatus, error) {
	ask := func(g *api.Client) (api.GuardStatus, error) { return g.Trip(ctx, service, trip) }
	tripped, err := gather(f, ask)
	if len(tripped) == 0 {
		return api.GuardStatus{}, err
	}
	// Some gateways have tripped, so the release can never be committed on all. Force stops the canary on those that
	// refused, as one that has committed does.
	if err != nil && !trip.Force {
		trip.Force, trip.Automatic = true, false
		if again, retryErr := gather(f, ask); len(again) > 0 {
			tripped, err = again, retryErr
		}
	}
	return bake.Combine(tripped), err
}

// Rehearse asks every gateway for its rehearsal, and reads its guard.
func (f *Fleet) Rehearse(ctx context.Context, service string, epoch int64) ([]api.GuardStatus, error) {
	return gather(f, func(g *api.Client) (api.GuardStatus, error) { return g.Rehearse(ctx, service, epoch) })
}

// Guards reads the guard of each gateway that has one in the epoch.
func (f *Fleet) Guards(ctx context.Context, service string, epoch int64) (guards []api.GuardStatus, err error) {
	statuses, err := gather(f, func(g *api.Client) (api.GuardStatus, error) {
		status, err := g.Guard(ctx, service, 0, 0)
		if api.Is(err, api.CodeNotFound) {
			err = nil
		}
		return status, err
	})
	for _, status := range statuses {
		if status.Release != "" && (status.Epoch == epoch || epoch == 0) {
			guards = append(guards, status)
		}
	}
	return guards, err
}

// Arm starts or updates the guard on every gateway.
func (f *Fleet) Arm(ctx context.Context, service string, guard api.Guard) error {
	_, err := gather(f, func(g *api.Client) (api.GuardStatus, error) { return g.Arm(ctx, service, guard) })
	return err
}

// Commit commits every guard.
func (f *Fleet) Commit(ctx context.Context, service string, epoch int64) error {
	_, err := gather(f, func(g *api.Client) (api.GuardStatus, error) { return g.Commit(ctx, service, epoch) })
	return err
}

// Resume has every guard accept the failures of some gates.
func (f *Fleet) Resume(ctx context.Context, service string, accepted api.Resume) error {
	_, err := gather(f, func(g *api.Client) (api.GuardStatus, error) { return g.Resume(ctx, service, accepted) })
	return err
}

var errWoken = errors.New("another gateway has news")

// Watch renews every lease, and then waits until a guard changes or wait has passed. It returns
// the statuses that came, which are all of them if the error is nil.
func (f *Fleet) Watch(ctx context.Context, service string, epoch int64, wait, grace time.Duration) ([]api.GuardStatus, error) {
	// One silent gateway must not delay the news of a trip on another, nor the others' renewals.
	ctx, wake := context.WithCancelCause(ctx)
	defer wake(nil)
	if f.Size() > 1 {
		defer time.AfterFunc(wait+grace, func() { wake(context.DeadlineExceeded) }).Stop()
	}
	return gather(f, func(g *api.Client) (api.GuardStatus, error) {
		status, err := g.Renew(ctx, service, epoch)
		if err == nil && status.State != api.Tripped && wait > 0 {
			if later, err := g.Guard(ctx, service, status.Revision, wait); err == nil {
				status = later
			}
		}
		if status.State == api.Tripped {
			wake(errWoken)
		}
		return status, err
	})
}
