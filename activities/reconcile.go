package activities

import (
	"context"
	"errors"

	"go.temporal.io/sdk/activity"

	"sluice/internal/bake"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/upkeep"
)

// FindOrphans lists the unfinished releases whose workflow run has closed.
func (a *Activities) FindOrphans(ctx context.Context) (orphans []Ref, err error) {
	unfinished, err := a.Ledger.Unfinished(ctx, "")
	if err != nil {
		return nil, err
	}
	ids, err := upkeep.Orphans(ctx, a.Temporal, unfinished)
	for _, id := range ids {
		orphans = append(orphans, Ref{id})
	}
	return orphans, err
}

// Standing is where a release stands when another workflow run takes it on.
type Standing struct {
	Release release.Release `json:"release"`
	Cleared Cleared         `json:"cleared"`
	// Started is set if the release may have changed containers or gateways.
	Started bool `json:"started,omitempty"`
	// Sequence is the highest that a gateway has seen.
	Sequence int64 `json:"sequence,omitempty"`
	// Committed or Ending is set if the canary's fate is decided.
	Committed bool            `json:"committed,omitempty"`
	Ending    *release.Ending `json:"ending,omitempty"`
}

// Abandoned is the ending of a release whose run has closed without one.
func Abandoned() *release.Ending {
	return release.End(release.Cancelled, "its workflow was terminated, reset or lost")
}

// TakeOver moves an orphan's lock to the calling run. It returns nil for one that had changed nothing,
// which it closes.
func (a *Activities) TakeOver(ctx context.Context, ref Ref) (*Standing, error) {
	r, err := a.Ledger.Release(ctx, ref.ID)
	if err != nil || !r.EndedAt.IsZero() {
		return nil, err
	}
	if running, err := a.Temporal.Running(ctx, r.WorkflowID, r.RunID); err != nil || running {
		return nil, err
	}
	holds, err := a.Ledger.TakeOver(ctx, r, activity.GetInfo(ctx).WorkflowExecution.RunID)
	if err != nil {
		return nil, err
	}
	if ending := Abandoned(); !holds || r.Canary.Name == r.Baseline.Name {
		return nil, a.Ledger.End(ctx, r, ending.Outcome, ending.Reason, "")
	}
	j, _ := a.hold(ctx, ref) // the steps that follow report what is wrong
	return &Standing{Release: r, Cleared: cleared(r.Status, r.Parts, j.Settings), Started: true}, nil
}

// Inherit reads where a release stands that has been handed over to the calling run.
func (a *Activities) Inherit(ctx context.Context, ref Ref) (s Standing, err error) {
	if s.Release, err = a.Ledger.Release(ctx, ref.ID); err != nil {
		return s, err
	}
	if s.Release.RunID != activity.GetInfo(ctx).WorkflowExecution.RunID {
		return s, errors.New("the release has not been handed over to this run")
	}
	if phase := s.Release.Phase; phase == release.Queued || phase == release.Preflight || phase == release.Migrating {
		// The timeline may be a moment behind, but what starting does first is safe to do again.
		return s, nil
	}
	j, err := a.hold(ctx, ref)
	if err != nil {
		return s, err
	}
	if err := a.Ledger.Freeze(ctx, j.ID, j.Settings); err != nil {
		return s, err
	}
	s.Started, s.Cleared = true, cleared(j.Status, j.Parts, j.Settings)
	guard, all, err := j.Guards(ctx)
	if err != nil {
		return s, err
	}
	if s.Committed, err = j.IsLive(ctx); err != nil {
		return s, err
	}
	// A shift may have reached only some gateways, and their combined status has the lowest sequence.
	s.Sequence = guard.Sequence + 1
	switch {
	case s.Committed || all && guard.State == api.Committed:
		s.Committed = true
	case guard.Trip != nil:
		s.Ending = bake.EndingOf(*guard.Trip)
	case j.Phase == release.Aborting || j.Phase == release.Promoting:
		s.Ending = Abandoned()
	}
	return s, nil
}
