package rollout

import (
	"context"
	"time"

	"sluice/internal/bake"
	"sluice/internal/fleet"
	"sluice/internal/gateway/api"
	"sluice/internal/roster"
	"sluice/internal/timespan"
)

// confirmWithin is how long one of several gateways sends a canary traffic without word from sluiced.
const confirmWithin = 3 * time.Second

// Guard describes the guard that watches the release.
func (j Job) Guard(ctx context.Context, sequence int64) (api.Guard, error) {
	preview, err := j.Ledger.PreviewSecret(ctx, j.ID)
	guard := api.Guard{
		Release: j.ID, Epoch: j.Epoch, Sequence: sequence, Baseline: j.Baseline.Name, Canary: j.Canary.Name,
		Gates: j.Settings.Gates, Lease: j.Settings.Lease, PreviewSecret: preview,
		PlannedBake: timespan.Duration(j.Plan.BakeTime() + j.Plan.HoldTime()), Gateways: j.Fleet.Size(),
	}
	if guard.Gateways > 1 {
		guard.Confirm = timespan.Duration(confirmWithin)
	}
	return guard, err
}

// Split arms the guard and splits the traffic, by the instances that can serve now.
func (j Job) Split(ctx context.Context, p roster.Pool, sequence int64, percent float64) error {
	guard, err := j.Guard(ctx, sequence)
	if err != nil {
		return err
	}
	err = j.Fleet.SetSplit(ctx, fleet.Split{
		Service: j.Service, Guard: guard, Percent: percent, Baselines: len(roster.Fit(p.Baseline())), Canaries: len(roster.Fit(p.Canaries)),
	})
	if api.Is(err, api.CodeTripped) {
		return j.Tripped(ctx, err)
	}
	return err
}

// Tripped turns a gateway's refusal into the ending that its guard recorded.
func (j Job) Tripped(ctx context.Context, refusal error) error {
	guards, _ := j.Fleet.Guards(ctx, j.Service, j.Epoch) // one answer with the trip is enough
	if trip := bake.Combine(guards).Trip; trip != nil {
		return fleet.EndingOf(*trip)
	}
	return refusal
}

// clearWeights removes the release's overrides, once the gateways have dropped the containers that left.
func (j Job) clearWeights(ctx context.Context) error {
	if _, err := j.Roster.Sync(ctx, j.Service); err != nil {
		return err
	}
	guard, err := j.Guard(ctx, 0)
	if err != nil {
		return err
	}
	return j.Fleet.ClearSplit(ctx, j.Service, guard)
}
