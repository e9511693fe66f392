package activities

import (
	"context"
	"time"

	"sluice/internal/fleet"
	"sluice/internal/gateway/api"
	"sluice/internal/roster"
	"sluice/internal/timespan"
)

// confirmWithin is how long one of several gateways sends a canary traffic without word from sluiced.
const confirmWithin = 3 * time.Second

// Shift is a share of traffic for the canary. Sequence rises with each shift of a release.
type Shift struct {
	Ref
	Sequence int64   `json:"sequence"`
	Percent  float64 `json:"percent"`
}

func (a *Activities) guard(ctx context.Context, h held, sequence int64) (api.Guard, error) {
	preview, err := a.Ledger.PreviewSecret(ctx, h.ID)
	guard := api.Guard{
		Release: h.ID, Epoch: h.epoch, Sequence: sequence, Baseline: h.Baseline.Name, Canary: h.Canary.Name,
		Gates: h.service.Gates, Lease: h.service.Lease, PreviewSecret: preview,
		PlannedBake: timespan.Duration(h.Plan.BakeTime() + h.Plan.HoldTime()), Gateways: a.Fleet.Size(),
	}
	if guard.Gateways > 1 {
		guard.Confirm = timespan.Duration(confirmWithin)
	}
	return guard, err
}

// SetWeights arms the guard and splits the traffic, by the instances that can serve now.
func (a *Activities) SetWeights(ctx context.Context, s Shift) error {
	h, p, err := a.holdPool(ctx, s.Ref)
	if err != nil {
		return err
	}
	return a.split(ctx, h, p, s)
}

func (a *Activities) split(ctx context.Context, h held, p roster.Pool, s Shift) error {
	guard, err := a.guard(ctx, h, s.Sequence)
	if err != nil {
		return err
	}
	err = a.Fleet.SetSplit(ctx, fleet.Split{
		Service: h.Service, Guard: guard, Percent: s.Percent, Baselines: len(roster.Fit(p.Baseline())), Canaries: len(roster.Fit(p.Canaries)),
	})
	if api.Is(err, api.CodeTripped) {
		return a.tripped(ctx, h, err)
	}
	return err
}

// clearWeights removes the release's overrides, once the gateways have dropped the containers that left.
func (a *Activities) clearWeights(ctx context.Context, h held) error {
	if _, err := a.Roster.Sync(ctx, h.Service); err != nil {
		return err
	}
	guard, err := a.guard(ctx, h, 0)
	if err != nil {
		return err
	}
	return a.Fleet.ClearSplit(ctx, h.Service, guard)
}
