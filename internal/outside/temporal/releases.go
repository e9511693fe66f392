package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"sluice/internal/plain"
	"sluice/internal/release"
)

// TaskTimeout is how long a crash inside a workflow task holds a release up.
const TaskTimeout = 3 * time.Second

// summaryLength keeps a summary under the server's 400 bytes, even if every character is escaped.
const summaryLength = 90

// ErrNotRunning is the error for a workflow that has closed or never was.
var ErrNotRunning = errors.New("its workflow is not running")

func startOptions(workflowID string, req release.Request) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID:                    workflowID,
		TaskQueue:             release.TaskQueue,
		WorkflowTaskTimeout:   TaskTimeout,
		StaticSummary:         plain.Markdown(plain.Clip(plain.Line(req.Summary()), summaryLength)),
		TypedSearchAttributes: temporal.NewSearchAttributes(ServiceKey.ValueSet(req.Service)),

		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}
}

// Start begins a request's workflow, or attaches to the identical one that is running.
func (c *Client) Start(ctx context.Context, req release.Request) (runID string, attached bool, err error) {
	run, err := c.ExecuteWorkflow(ctx, startOptions(req.WorkflowID(), req), release.WorkflowName, req)
	if running, ok := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); ok {
		return running.RunId, true, nil
	} else if err != nil {
		return "", false, explain(err)
	}
	return run.GetRunID(), false, nil
}

// Signal instructs one run.
func (c *Client) Signal(ctx context.Context, workflowID, runID string, signal release.Signal, command release.Command) error {
	return explain(c.SignalWorkflow(ctx, workflowID, runID, string(signal), command))
}

// Cancel asks one run to clean up and end.
func (c *Client) Cancel(ctx context.Context, workflowID, runID string) error {
	return explain(c.CancelWorkflow(ctx, workflowID, runID))
}

// Running reports whether a run is still open. An error means that nobody can tell.
func (c *Client) Running(ctx context.Context, workflowID, runID string) (bool, error) {
	info, err := c.open(ctx, workflowID, runID)
	return info != nil, err
}

// open describes a run, or returns nil if it has closed or never was.
func (c *Client) open(ctx context.Context, workflowID, runID string) (*workflow.WorkflowExecutionInfo, error) {
	described, err := c.DescribeWorkflowExecution(ctx, workflowID, runID)
	if err = explain(err); errors.Is(err, ErrNotRunning) {
		return nil, nil
	}
	info := described.GetWorkflowExecutionInfo()
	if status := info.GetStatus(); status != enums.WORKFLOW_EXECUTION_STATUS_RUNNING && status != enums.WORKFLOW_EXECUTION_STATUS_PAUSED {
		return nil, err
	}
	return info, err
}

// RetryActivitiesOf fails the attempts in one run that a dead worker had begun, so that they are retried now.
func (c *Client) RetryActivitiesOf(ctx context.Context, worker, workflowID, runID string) error {
	described, err := c.DescribeWorkflowExecution(ctx, workflowID, runID)
	for _, pending := range described.GetPendingActivities() {
		if pending.GetLastWorkerIdentity() == worker && pending.GetState() != enums.PENDING_ACTIVITY_STATE_SCHEDULED {
			interrupted := temporal.NewApplicationError("sluiced stopped during this attempt", "Interrupted")
			err = cmp.Or(err, c.CompleteActivityByID(ctx, c.Namespace, workflowID, runID, pending.GetActivityId(), nil, interrupted))
		}
	}
	if err = explain(err); errors.Is(err, ErrNotRunning) {
		return nil
	}
	return err
}

func explain(err error) error {
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return ErrNotRunning
	} else if err != nil {
		return fmt.Errorf("calling Temporal: %w", err)
	}
	return nil
}
