// Package workflows is the runbook. It does no I/O, and leaves every decision about the bake to internal/bake.
package workflows

import (
	"go.temporal.io/sdk/workflow"

	"sluice/internal/bake"
	"sluice/internal/release"
)

// Release takes a service to a new version, or leaves it as it was. Every outcome but a cancellation
// completes the workflow, with the outcome in its result.
func Release(ctx workflow.Context, req release.Request) (release.Release, error) {
	r := newRun(ctx, req)
	if err := r.attend(); err != nil {
		return release.Release{}, err
	}
	return r.finish(r.runbook())
}

// runbook returns nil once the canary is committed. An error is the reason to stop short.
func (r *run) runbook() error {
	if err := r.waitTurn(); err != nil {
		return err
	}
	if err := r.preflight(); err != nil {
		return err
	}
	if err := r.migrate(); err != nil {
		return err
	}
	if err := r.startCanary(); err != nil {
		return err
	}
	// The smoke hooks, each step with its approval, the hooks before promotion, the hold at 100%, and the commit.
	return r.bake(bake.Begin{Sequence: firstSequence})
}

// finish is the one exit path: it promotes or withdraws the canary, and reports how the release ended.
func (r *run) finish(cause error) (release.Release, error) {
	committed, ending := cause == nil, r.endingOf(cause)
	if !committed {
		r.steer(bake.Failed{Ending: new(ending)})
	}
	if !committed && r.started {
		committed, ending = r.stopTraffic(ending, false)
	}
	if committed {
		// A worker that does not stay up is the one thing that undoes a commit.
		if err := r.moveWorkers(); err != nil {
			committed, ending = r.stopTraffic(r.endingOf(err), true)
		}
	}
	switch {
	case committed:
		ending = r.promote()
	case r.started:
		ending = r.withdraw(ending)
	default:
		r.block(ending)
	}
	return r.close(ending)
}
