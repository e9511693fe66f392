package workflows

import (
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"sluice/activities"
	"sluice/internal/bake"
	"sluice/internal/outside/temporal"
	"sluice/internal/release"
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
			WorkflowID: release.RecoveryID(orphan.ID), ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON, WorkflowTaskTimeout: temporal.TaskTimeout,
		}), Recover, orphan)
		_ = child.GetChildWorkflowExecution().Get(ctx, nil) // it fails if that release is already being recovered
	}
	return nil
}

// Recover ends an abandoned release by the usual exit path: it removes the canary, or finishes a
// promotion that was committed.
func Recover(ctx workflow.Context, ref activities.Ref) (release.Release, error) {
	r := newRun(ctx, release.Request{})
	var orphan *activities.Standing
	if err := r.settle(task{summary: "Take the release's lock"}, act.TakeOver, ref, &orphan); err != nil || orphan == nil {
		return release.Release{}, err
	}
	r.inherit(*orphan)
	if r.cleared.Migrates {
		_ = r.settle(task{summary: "Let the migration finish", wait: endless}, act.FinishMigration, ref, nil) // its result is on record
	}
	return r.finish(activities.Abandoned())
}

// Resume goes on with a release whose run an upgrade of sluiced has replaced. Its step begins again.
func Resume(ctx workflow.Context, id string, req release.Request) (release.Release, error) {
	r := newRun(ctx, req)
	var s activities.Standing
	t := task{summary: "Read where the release stands"}
	if err := workflow.ExecuteActivity(t.forward(r.ctx), act.Inherit, activities.Ref{ID: id}).Get(r.ctx, &s); err != nil {
		return release.Release{}, err // which leaves the release to the reconciler
	}
	r.inherit(s)
	if err := r.attend(); err != nil {
		return release.Release{}, err
	}
	switch {
	case s.Committed:
		return r.finish(nil)
	case s.Ending != nil:
		return r.finish(s.Ending)
	case !s.Started:
		return r.finish(r.runbook())
	}
	r.record(bake.Record{Kind: release.EventNote, Message: "sluiced was upgraded, so the step begins again"})
	return r.finish(r.bake(bake.Begin{Sequence: s.Sequence, Again: true}))
}

// inherit puts the run where the ledger says that its release stands.
func (r *run) inherit(s activities.Standing) {
	r.Release, r.ref, r.started = s.Release, activities.Ref{ID: s.Release.ID}, s.Started
	r.state = bake.At(s.Release.Status)
	if s.Started {
		r.clear(s.Cleared)
	}
}
