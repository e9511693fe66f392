// Package upkeep is what sluiced does beside its workflows: it finds the releases that have lost theirs, hands
// over those of an earlier sluiced, and keeps the ledger small.
package upkeep

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"sluice/internal/ledger"
	"sluice/internal/outside/temporal"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

const (
	orphanPoll = 3 * time.Second
	// orphanRate keeps hundreds of open releases from taxing Temporal, which is asked about each.
	orphanRate = 100 * time.Millisecond
)

// Orphans lists the IDs of the releases whose workflow run has closed, as when it was terminated or reset.
func Orphans(ctx context.Context, c *temporal.Client, unfinished []release.Release) (ids []string, err error) {
	for _, r := range unfinished {
		running, err := c.Running(ctx, r.WorkflowID, r.RunID)
		if err != nil {
			return nil, err
		}
		if !running {
			ids = append(ids, r.ID)
		}
	}
	return ids, nil
}

// Reconcile keeps the reconciler's schedule in place until ctx ends. It runs the reconciler early when a
// release is newly orphaned, since that release holds its service and its canary has traffic.
func Reconcile(ctx context.Context, l *ledger.Ledger, c *temporal.Client) {
	var known []string
	for scheduled := false; ; {
		if !scheduled {
			err := c.ScheduleReconciler(ctx)
			scheduled = err == nil
			if !scheduled && ctx.Err() == nil {
				slog.Warn("retrying", "error", err)
			}
		}
		var orphans []string
		open, err := l.Unfinished(ctx, "")
		if err == nil {
			orphans, err = Orphans(ctx, c, open)
		}
		if slices.ContainsFunc(orphans, func(id string) bool { return !slices.Contains(known, id) }) {
			err = c.RunReconciler(ctx)
			scheduled = scheduled && err == nil
		}
		if err == nil {
			known = orphans
		}
		if timespan.Sleep(ctx, max(orphanPoll, orphanRate*time.Duration(len(open)))) != nil {
			return
		}
	}
}
