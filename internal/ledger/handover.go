package ledger

import (
	"context"

	"sluice/internal/release"
)

// ToHandOver lists the releases whose workflow runs were written by an earlier sluiced, and may still be open.
func (l *Ledger) ToHandOver(ctx context.Context) ([]release.Release, error) {
	return all(ctx, l.reads, releaseColumns, selectReleases+`WHERE handover = 1 ORDER BY started_at`)
}

// HandOver takes a release off that list, and gives it and its lock to a run, which may be the one that it has.
func (l *Ledger) HandOver(ctx context.Context, r release.Release, runID string) error {
	return l.change(ctx, r.Service, func(c change) error {
		if _, err := exec(ctx, c, `UPDATE releases SET handover = 0, watch = 0, run_id = $2 WHERE id = $1`, r.ID, runID); err != nil {
			return err
		}
		_, err := moveLock(ctx, c, r, runID)
		return err
	})
}
