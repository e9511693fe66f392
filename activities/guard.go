package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sluice/internal/bake"
	"sluice/internal/fleet"
	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/rollout"
	"sluice/internal/roster"
)

// CommitGuard passes the point of no return. It reports false if a guard needs more watching first.
func (a *Activities) CommitGuard(ctx context.Context, ref Ref) (committed bool, err error) {
	h, err := a.hold(ctx, ref)
	if err != nil {
		return false, err
	}
	switch err := a.Fleet.Commit(ctx, h.Service, h.Epoch); {
	case api.Is(err, api.CodeTripped):
		return false, h.Tripped(ctx, err)
	case api.Is(err, api.CodeLapsed), api.Is(err, api.CodeSuspended), api.Is(err, api.CodeNotFound):
		return false, nil
	default:
		return err == nil, err
	}
}

// Stopped is what came of stopping the canary's traffic.
type Stopped struct {
	// Committed means that it is too late: the promotion must be finished.
	Committed bool `json:"committed,omitempty"`
	// Ending is the first cause that reached a guard, which may not be the one asked for.
	Ending release.Ending `json:"ending,omitzero"`
}

// StopTraffic trips every guard, and succeeds only when all have confirmed it.
func (a *Activities) StopTraffic(ctx context.Context, c Closing) (Stopped, error) {
	h, err := a.hold(ctx, c.Ref)
	if err != nil {
		return Stopped{}, err
	}
	// Once the ledger has the new version, no loss of a gateway's state may undo the commit.
	if state, err := a.Ledger.Service(ctx, h.Service); err != nil || state.Live.Identity() == h.Canary.Identity() {
		return Stopped{Committed: err == nil}, err
	}
	trip := fleet.TripFor(c.Ending, h.Epoch)
	// A canary that has no traffic, or cannot serve, is not the last version that can.
	if p := a.Roster.Latest(h.Service); h.Step == 0 || p.Err() == nil && p.Release != nil && len(roster.Fit(p.Canaries)) == 0 {
		trip.Automatic = false
	}
	status, err := a.Fleet.Trip(ctx, h.Service, trip)
	if err != nil {
		guards, readErr := a.Fleet.Guards(ctx, h.Service, h.Epoch)
		switch {
		case readErr != nil:
			return Stopped{}, errors.Join(err, readErr)
		case len(guards) == a.Fleet.Size() && !slices.ContainsFunc(guards, func(g api.GuardStatus) bool { return g.State != api.Committed }):
			return Stopped{Committed: true}, nil
		case api.Is(err, api.CodeLastVersion):
			a.Ledger.Mention(ctx, h.Release, release.EventPaused, lastVersion(h, c.Ending))
			return Stopped{}, err
		case len(guards) == a.Fleet.Size():
			return Stopped{}, err
		}
		// A gateway without this guard gets it just to be tripped, so that no late retry can give weight.
		guard, err := h.Guard(ctx, bake.Combine(guards).Sequence)
		if err != nil {
			return Stopped{}, err
		}
		_ = a.Fleet.Arm(ctx, h.Service, guard) // the trip tells whether it took
		if status, err = a.Fleet.Trip(ctx, h.Service, trip); err != nil {
			return Stopped{}, err
		}
	}
	ending := fleet.EndingOf(*status.Trip)
	if err := a.saveLastReading(ctx, h, status); err != nil {
		return Stopped{}, err
	}
	if ending.Gate == "" {
		return Stopped{Ending: *ending}, nil
	}
	// A gate that the guard does not run is recorded with the arms' errors and requests.
	canary, baseline := status.CanaryTraffic, status.BaselineTraffic
	report := gate.Report{
		Name: ending.Gate, Tier: gate.Instant, Action: gate.Rollback, Verdict: gate.Fail, Detail: ending.Reason,
		Canary: gate.Counts{Bad: canary.Errors, Total: canary.Requests}, Baseline: gate.Counts{Bad: baseline.Errors, Total: baseline.Requests},
	}
	reports := slices.Concat(status.Gates, h.Progress.Gates)
	if i := slices.IndexFunc(reports, func(g gate.Report) bool { return g.Name == ending.Gate }); i >= 0 {
		if report = reports[i]; report.Canary.Total > 0 && report.Name != gate.Container {
			ending.Reason += fmt.Sprintf(" (canary %d/%d, baseline %d/%d)", report.Canary.Bad, report.Canary.Total, report.Baseline.Bad, report.Baseline.Total)
		}
	}
	return Stopped{Ending: *ending}, a.Ledger.Fire(ctx, h.Release, report)
}

func lastVersion(h rollout.Job, ending release.Ending) string {
	return fmt.Sprintf("%s should be stopped (%s), but no baseline instance can serve, so it stays. Restore the baseline, or run: sluice abort %s",
		h.Canary.Name, cmp.Or(ending.Gate, string(ending.Outcome)), h.Service)
}
