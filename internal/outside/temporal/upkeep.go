package temporal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"sluice/internal/release"
)

const (
	reconcilerID   = "sluice-reconciler"
	reconcileEvery = 5 * time.Minute
)

// ScheduleReconciler creates the reconciler's schedule, unless it exists.
func (c *Client) ScheduleReconciler(ctx context.Context) error {
	_, err := c.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID:   reconcilerID,
		Spec: client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: reconcileEvery}}},
		Action: &client.ScheduleWorkflowAction{
			ID: "reconcile", Workflow: release.ReconcileName, TaskQueue: release.TaskQueue, WorkflowTaskTimeout: TaskTimeout,
		},
		CatchupWindow: time.Minute,
	})
	if err != nil && !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return fmt.Errorf("cannot schedule the reconciler: %w", err)
	}
	return nil
}

// RunReconciler runs it now.
func (c *Client) RunReconciler(ctx context.Context) error {
	options := client.ScheduleTriggerOptions{Overlap: enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL}
	return c.ScheduleClient().GetHandle(ctx, reconcilerID).Trigger(ctx, options)
}

// OpenRun returns the run that is open under a workflow ID and its workflow's name, or neither.
func (c *Client) OpenRun(ctx context.Context, workflowID string) (runID, workflow string, err error) {
	info, err := c.open(ctx, workflowID, "")
	return info.GetExecution().GetRunId(), info.GetType().GetName(), err
}

// Resume replaces a release's open run, in one step, with a run that goes on from the ledger.
func (c *Client) Resume(ctx context.Context, r release.Release) (runID string, err error) {
	options := startOptions(r.WorkflowID, r.Request)
	options.WorkflowIDConflictPolicy = enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING
	run, err := c.ExecuteWorkflow(ctx, options, release.ResumeName, r.ID, r.Request)
	if err != nil {
		return "", explain(err)
	}
	return run.GetRunID(), nil
}

// Terminate ends a run that this sluiced cannot replay, if it is open.
func (c *Client) Terminate(ctx context.Context, workflowID, runID string) error {
	err := explain(c.TerminateWorkflow(ctx, workflowID, runID, "sluiced was upgraded"))
	if errors.Is(err, ErrNotRunning) {
		return nil
	}
	return err
}
