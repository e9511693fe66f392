package workflows

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"sluice/activities"
	"sluice/internal/bake"
	"sluice/internal/release"
)

const (
	// pullTimeout bounds one attempt at preflight, most of which is the pull.
	pullTimeout = time.Hour
	// firstSequence numbers the weights that give the canary nothing.
	firstSequence = 1
)

func (r *run) waitTurn() error {
	if err := r.settle(task{summary: "Record the request"}, act.OpenRelease, r.Request, &r.ref); err != nil {
		return err
	}
	r.ID = r.ref.ID
	return r.step(task{summary: "Wait until " + r.Service + " is free", wait: endless}, act.WaitTurn, r.ref, nil)
}

func (r *run) preflight() error {
	r.enter(release.Preflight, release.EventPreflight, "running preflight checks")
	r.flush()
	var cleared activities.Cleared
	if err := r.step(task{summary: "Check everything, and pin the image", wait: pullTimeout}, act.Preflight, r.ref, &cleared); err != nil {
		return err
	}
	r.clear(cleared)
	return nil
}

func (r *run) clear(c activities.Cleared) {
	r.cleared, r.Baseline, r.Canary, r.Plan = c, c.Baseline, c.Canary, c.Plan
	r.steer(bake.Cleared{Canary: c.Canary.Name, Plan: c.Plan, Outage: c.Outage})
}

// migrate is never cut short, since half a migration is worse than a whole one.
func (r *run) migrate() error {
	if cause := r.interruption(); cause != nil || !r.cleared.Migrates || r.Request.Rehearse {
		return cause
	}
	r.enter(release.Migrating, release.EventNote, "migrating with "+r.Canary.Name+", while "+r.Baseline.Name+" serves")
	r.flush()
	if cause := r.interruption(); cause != nil {
		return cause
	}
	migration := workflow.ExecuteActivity(task{summary: "Run the migration", wait: endless, attempts: forever}.on(r.ctx), act.Migrate, r.ref)
	// This runs from the migration's start until the bake ends.
	watch := task{summary: "Watch " + r.Baseline.Name + " after the migration", wait: endless}
	workflow.ExecuteActivity(watch.forward(r.baking), act.WatchBaseline, r.ref)
	r.await(func() bool { return migration.IsReady() || r.interruption() != nil })
	if !migration.IsReady() {
		r.record(bake.Record{Kind: release.EventNote, Message: "the release ends once the migration has finished"})
	}
	return cmp.Or(migration.Get(r.ctx, nil), r.interruption())
}

// startCanary gives the canary weight 0 before it exists, so that it gets nothing when it is registered.
func (r *run) startCanary() error {
	r.started = true
	opening := fmt.Sprintf("starting %s beside %s, with plan %s", r.Canary.Name, r.Baseline.Name, r.Plan.Name)
	if len(r.Request.Changes) > 0 {
		opening += fmt.Sprintf("; it declares changes to %q, where only failures are judged", r.Request.Changes)
	}
	r.enter(release.Starting, release.EventNote, opening)
	if err := r.step(task{summary: "Keep " + r.Baseline.Name + " for rollback"}, act.PinBaseline, r.ref, nil); err != nil {
		return err
	}
	nothing := bake.Shift{Sequence: firstSequence}
	if err := r.wait(func(ctx workflow.Context) workflow.Future { return r.shift(ctx, nothing) }, nil); err != nil {
		return err
	}
	if err := r.wait(func(ctx workflow.Context) workflow.Future { return r.grow(ctx, 0) }, nil); err != nil {
		return err
	}
	r.enter(release.Starting, release.EventCanaryStarted, "canary "+r.Canary.Name+" is ready")
	return nil
}
