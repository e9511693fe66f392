package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"

	"sluice/activities"
	"sluice/internal/release"
	"sluice/internal/temporal"
	"sluice/workflows"
)

const (
	reconcilerID   = "sluice-reconciler"
	reconcileEvery = 5 * time.Minute
	orphanPoll     = 3 * time.Second
	// orphanRate keeps hundreds of open releases from taxing Temporal, which is asked about each.
	orphanRate = 100 * time.Millisecond
)

// reconcile keeps the reconciler's schedule in place, and runs it early when a release is newly orphaned,
// since that release holds its service and its canary has traffic.
func reconcile(ctx context.Context, a *activities.Activities) {
	var known []activities.Ref
	for scheduled := false; ; {
		if !scheduled {
			err := schedule(ctx, a.Temporal)
			if scheduled = err == nil; !scheduled && ctx.Err() == nil {
				slog.Warn("retrying", "error", err)
			}
		}
		var orphans []activities.Ref
		open, err := a.Ledger.Unfinished(ctx, "")
		if err == nil {
			orphans, err = activities.Orphans(ctx, a.Temporal, open)
		}
		if slices.ContainsFunc(orphans, func(r activities.Ref) bool { return !slices.Contains(known, r) }) {
			err = a.Temporal.ScheduleClient().GetHandle(ctx, reconcilerID).Trigger(ctx, client.ScheduleTriggerOptions{Overlap: enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL})
			scheduled = scheduled && err == nil
		}
		if err == nil {
			known = orphans
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(orphanPoll, orphanRate*time.Duration(len(open)))):
		}
	}
}

func schedule(ctx context.Context, c *temporal.Client) error {
	_, err := c.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID:   reconcilerID,
		Spec: client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: reconcileEvery}}},
		Action: &client.ScheduleWorkflowAction{
			ID: "reconcile", Workflow: workflows.Reconcile, TaskQueue: release.TaskQueue, WorkflowTaskTimeout: temporal.TaskTimeout,
		},
		CatchupWindow: time.Minute,
	})
	if err != nil && !errors.Is(err, sdk.ErrScheduleAlreadyRunning) {
		return fmt.Errorf("cannot schedule the reconciler: %w", err)
	}
	return nil
}
