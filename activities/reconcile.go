package activities

import (
	"context"

	"go.temporal.io/sdk/activity"

	"sluice/internal/release"
	"sluice/internal/temporal"
)

// FindOrphans lists the unfinished releases that are orphans.
func (a *Activities) FindOrphans(ctx context.Context) ([]Ref, error) {
	unfinished, err := a.Ledger.Unfinished(ctx, "")
	if err != nil {
		return nil, err
	}
	return Orphans(ctx, a.Temporal, unfinished)
}

// Orphans picks the releases whose workflow run has closed, as when it was terminated or reset.
func Orphans(ctx context.Context, c *temporal.Client, unfinished []release.Release) (orphans []Ref, err error) {
	for _, r := range unfinished {
		running, err := c.Running(ctx, r.WorkflowID, r.RunID)
		if err != nil {
			return nil, err
		}
		if !running {
			orphans = append(orphans, Ref{r.ID})
		}
	}
	return orphans, nil
}

// Orphan is a release that the calling run has taken over.
type Orphan struct {
	Cleared
	Request release.Request `json:"request"`
	Step    int             `json:"step"`
}

// Abandoned is the ending of a release whose run has closed without one.
func Abandoned() *release.Ending {
	return release.End(release.Cancelled, "its workflow was terminated, reset or lost")
}

// TakeOver moves an orphan's lock to the calling run. It returns nil for one that had changed nothing,
// which it closes.
func (a *Activities) TakeOver(ctx context.Context, ref Ref) (*Orphan, error) {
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
	return &Orphan{cleared(r.Status, a.Roster.Config().Services[r.Service]), r.Request, r.Step}, nil
}
