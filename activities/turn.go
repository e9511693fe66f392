package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/internal/bake"
	"sluice/internal/outside/temporal"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

const queuePoll = 200 * time.Millisecond

// WaitTurn takes the service's lock, after waiting for, or replacing, the releases ahead.
func (a *Activities) WaitTurn(ctx context.Context, ref Ref) error {
	r, err := a.own(ctx, ref)
	if err != nil {
		return err
	}
	for met := ""; ; {
		ahead, err := a.Ledger.Acquire(ctx, r)
		if err != nil || ahead == nil {
			return err
		}
		if ahead.ID != met {
			if err := a.meet(ctx, r, *ahead); err != nil {
				return err
			}
			met = ahead.ID
		}
		if err := timespan.Sleep(ctx, queuePoll); err != nil {
			return err
		}
	}
}

func (a *Activities) meet(ctx context.Context, r, ahead release.Release) error {
	if r.Request.IfBusy == release.Fail {
		return release.End(release.Refused, "%s is busy with release %s of %s. Wait for it, or use --if-busy wait or replace",
			r.Service, ahead.ID, ahead.Label())
	}
	// Nothing takes over from a rollback: the version that it removes is known to be bad.
	if !r.Request.Replaces() || ahead.Request.Rollback {
		a.Ledger.Mention(ctx, r, release.EventNote, fmt.Sprintf("waiting for release %s of %s", ahead.ID, ahead.Label()))
		return nil
	}
	a.Ledger.Mention(ctx, r, release.EventNote, fmt.Sprintf("taking over from release %s of %s", ahead.ID, ahead.Label()))
	if epoch, err := a.Ledger.Epoch(ctx, ahead, ahead.RunID); err == nil {
		ending := release.End(release.Cancelled, "replaced by %s (%s)", r.ID, r.Request.Summary())
		ending.Actor = r.Request.Actor
		_, _ = a.Fleet.Trip(ctx, r.Service, bake.TripFor(*ending, epoch)) // only a head start: the cancelled workflow does the same
	}
	if err := a.Temporal.Cancel(ctx, ahead.WorkflowID, ahead.RunID); !errors.Is(err, temporal.ErrNotRunning) {
		return err
	}
	return nil
}
