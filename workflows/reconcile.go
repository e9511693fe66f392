package workflows

import (
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"sluice/activities"
	"sluice/internal/release"
	"sluice/internal/temporal"
)

// Reconcile starts a Recover for each release whose workflow has closed without ending it.
func Reconcile(ctx workflow.Context) error {
	var orphans []activities.Ref
	t := task{summary: "Find releases without a running workflow", attempts: 3}
	if err := workflow.ExecuteActivity(t.on(ctx), act.FindOrphans).Get(ctx, &orphans); err != nil {
		return err
	}
	for _, orphan := range orphans {
		child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
			WorkflowID: "recover/" + orphan.ID, ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON, WorkflowTaskTimeout: temporal.TaskTimeout,
		}), Recover, orphan)
		_ = child.GetChildWorkflowExecution().Get(ctx, nil) // it fails if that release is already being recovered
	}
	return nil
}

// Recover ends an abandoned release by the usual exit path: it removes the canary, or finishes a
// promotion that was committed.
func Recover(ctx workflow.Context, ref activities.Ref) (release.Release, error) {
	r := &run{cancelled: ctx, ref: ref}
	r.ctx, _ = workflow.NewDisconnectedContext(ctx)
	var orphan *activities.Orphan
	if err := r.settle(task{summary: "Take the release's lock"}, act.TakeOver, ref, &orphan); err != nil || orphan == nil {
		return release.Release{}, err
	}
	r.ID, r.Request, r.Service, r.Step = ref.ID, orphan.Request, orphan.Request.Service, orphan.Step
	r.cleared, r.Baseline, r.Canary, r.Plan, r.started = orphan.Cleared, orphan.Baseline, orphan.Canary, orphan.Plan, true
	return r.finish(activities.Abandoned())
}
