package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/internal/bake"
	"sluice/internal/fleet"
	"sluice/internal/gateway/api"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
	"sluice/internal/timespan"
)

// confirmWithin is how long one of several gateways sends a canary traffic without word from sluiced.
const confirmWithin = 3 * time.Second

// guard describes the guard that watches the release.
func (j Job) guard(ctx context.Context, sequence int64) (api.Guard, error) {
	preview, err := j.Ledger.PreviewSecret(ctx, j.ID)
	guard := api.Guard{
		Release: j.ID, Epoch: j.Epoch, Sequence: sequence, Baseline: j.Baseline.Name, Canary: j.Canary.Name,
		Gates: j.Settings.Gates, Lease: j.Settings.Lease, PreviewSecret: preview,
		PlannedBake: timespan.Duration(j.Plan.BakeTime() + j.Plan.HoldTime()), Gateways: j.Fleet.Size(), Changes: j.Request.Changes,
	}
	if guard.Gateways > 1 {
		guard.Confirm = timespan.Duration(confirmWithin)
	}
	return guard, err
}

// Split arms the guard and splits the traffic, by the instances that can serve now.
func (j Job) Split(ctx context.Context, p roster.Pool, sequence int64, percent float64) error {
	guard, err := j.guard(ctx, sequence)
	if err != nil {
		return err
	}
	guard.Replay = j.replayTerms(percent)
	if len(roster.Fit(p.Controls)) == 0 && !j.Request.Rollback {
		guard.Gates, guard.NoControl = withoutControl(guard.Gates), true
	}
	err = j.Fleet.SetSplit(ctx, fleet.Split{
		Service: j.Service, Guard: guard, Percent: percent, Baselines: len(roster.Fit(p.Baseline())), Canaries: len(roster.Fit(p.Canaries)),
	})
	if api.Is(err, api.CodeTripped) {
		return j.tripped(ctx, err)
	}
	return err
}

// tripped turns a gateway's refusal into the ending that its guard recorded.
func (j Job) tripped(ctx context.Context, refusal error) error {
	guards, _ := j.Fleet.Guards(ctx, j.Service, j.Epoch) // one answer with the trip is enough
	if trip := bake.Combine(guards).Trip; trip != nil {
		return bake.EndingOf(*trip)
	}
	return refusal
}

// Commit passes the point of no return. It reports false if a guard needs more watching first.
func (j Job) Commit(ctx context.Context) (committed bool, err error) {
	switch err := j.Fleet.Commit(ctx, j.Service, j.Epoch); {
	case api.Is(err, api.CodeTripped):
		return false, j.tripped(ctx, err)
	case api.Is(err, api.CodeLapsed), api.Is(err, api.CodeSuspended), api.Is(err, api.CodeNotFound):
		return false, nil
	default:
		return err == nil, err
	}
}

// Guards returns the release's guards as one. All says that every gateway has one, and that they agree on its state.
func (j Job) Guards(ctx context.Context) (guard api.GuardStatus, all bool, err error) {
	guards, err := j.Fleet.Guards(ctx, j.Service, j.Epoch)
	guard = bake.Combine(guards)
	differs := func(g api.GuardStatus) bool { return g.State != guard.State }
	return guard, len(guards) == j.Fleet.Size() && !slices.ContainsFunc(guards, differs), err
}

// IsLive reports whether the ledger has the canary as the live version. No loss of a gateway's state undoes that.
func (j Job) IsLive(ctx context.Context) (bool, error) {
	state, err := j.Ledger.Service(ctx, j.Service)
	return err == nil && state.Live.Identity() == j.Canary.Identity(), err
}

// StopTraffic succeeds once every guard has tripped, or has committed and so cannot. The status holds the
// first ending that reached a guard, which may not be this one. With uncommit, only the ledger's live version is final.
func (j Job) StopTraffic(ctx context.Context, ending release.Ending, uncommit bool) (api.GuardStatus, error) {
	if live, err := j.IsLive(ctx); err != nil || live {
		return api.GuardStatus{State: api.Committed}, err
	}
	trip := bake.TripFor(ending, j.Epoch)
	trip.Force = uncommit
	// A canary that has no traffic, or cannot serve, is not the last version that can. Nor need it stay for a service that is gone.
	p := j.Roster.Latest(j.Service)
	if j.Step == 0 || p.TakenDown() || p.Err() == nil && p.Release != nil && len(roster.Fit(p.Canaries)) == 0 {
		trip.Automatic = false
	}
	// A gateway that is silent must not hold up the trip of the others.
	quickly, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	if guard, all, _ := j.Guards(quickly); all && guard.State == api.Tripped {
		return guard, nil
	}
	status, err := j.Fleet.Trip(ctx, j.Service, trip)
	if err == nil {
		return status, nil
	}
	guard, all, readErr := j.Guards(ctx)
	switch {
	case readErr != nil:
		return guard, errors.Join(err, readErr)
	case all && guard.State == api.Committed:
		return guard, nil
	case api.Is(err, api.CodeLastVersion):
		j.Mention(ctx, release.EventPaused, ending.NotEnforced(j.Service, j.Canary.Name))
		return guard, err
	}
	// A gateway without this guard gets it just to be tripped, so that no late retry can give weight.
	spec, err := j.guard(ctx, guard.Sequence)
	if err != nil {
		return guard, err
	}
	_ = j.Fleet.Arm(ctx, j.Service, spec) // the trip tells whether it took
	return j.Fleet.Trip(ctx, j.Service, trip)
}

// drainNotice is how long a drain may last before the timeline says what it waits for.
const drainNotice = time.Second

// drain takes a container out of every gateway's routing, and waits for its open requests.
func (j Job) drain(ctx context.Context, c docker.Container) error {
	id, limit := c.InstanceID(), j.Settings.DrainTime()
	notice := time.AfterFunc(drainNotice, func() {
		if open := j.Fleet.InFlight(ctx, j.Service, id); open > 0 {
			j.Mention(ctx, release.EventNote, fmt.Sprintf(
				"waiting up to %s for %d open requests or streams on %s to end; the limit is the service's drain", timespan.Duration(limit), open, id))
		}
	})
	defer notice.Stop()
	return j.Fleet.Drain(ctx, j.Service, id, limit)
}

// clearWeights removes the release's overrides, once the gateways have dropped the containers that left.
func (j Job) clearWeights(ctx context.Context) error {
	if _, err := j.Roster.Sync(ctx, j.Service); err != nil {
		return err
	}
	guard, err := j.guard(ctx, 0)
	if err != nil {
		return err
	}
	return j.Fleet.ClearSplit(ctx, j.Service, guard)
}
