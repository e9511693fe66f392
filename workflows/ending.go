package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"sluice/activities"
	"sluice/internal/bake"
	"sluice/internal/release"
)

// stopTraffic takes the canary to weight 0 for good, unless the commit got there first and is not to be undone.
func (r *run) stopTraffic(ending release.Ending, uncommit bool) (committed bool, _ release.Ending) {
	r.steer(bake.Enter{Phase: release.Aborting})
	var stopped activities.Stopped
	closing := activities.Closing{Ref: r.ref, Ending: ending, Uncommit: uncommit}
	if err := r.settle(task{summary: "Stop the canary's traffic"}, act.StopTraffic, closing, &stopped); err != nil {
		return false, r.endingOf(err)
	}
	return stopped.Committed, stopped.Ending
}

// withdraw blocks the version if it earned that, and drains and removes the canary.
func (r *run) withdraw(ending release.Ending) release.Ending {
	r.steer(bake.Enter{
		Phase: release.Aborting, Kind: release.EventAborting, Message: "canary traffic has stopped: " + ending.Reason,
		Actor: ending.Actor,
	})
	r.block(ending)
	if r.starting != nil {
		_ = r.starting.Get(r.ctx, nil) // it may yet create a container, which must be there to be removed
	}
	if r.cleared.HasWorkers {
		if err := r.settle(task{summary: "Put the workers back", wait: endless}, act.RestoreWorkers, r.ref, nil); err != nil {
			ending.Reason += ". Not every worker is back: " + r.endingOf(err).Reason
		}
	}
	removal := task{summary: "Drain and remove the canary", wait: r.cleared.ContainerTimeout.Std()}
	if err := r.settle(removal, act.RemoveCanary, r.ref, nil); err != nil {
		ending.Reason += ". The canary could not be removed: " + r.endingOf(err).Reason
	}
	r.await(r.caughtUp)
	_ = r.settle(task{summary: "Hold Compose to " + r.Baseline.Name}, act.PinBaseline, r.ref, nil) // fails only if the run is lost
	return ending
}

// block keeps the version from being released again, if it has earned that. The one that a rollback brings back
// has already proved itself, and one that is only rehearsed may lack its migration.
func (r *run) block(ending release.Ending) {
	if !ending.Block || r.Request.Rollback || r.Request.Rehearse || r.Canary.Name == "" {
		return
	}
	// It fails only if the run is lost.
	_ = r.settle(task{summary: "Block " + r.Canary.Name}, act.RecordBlock, activities.Closing{Ref: r.ref, Ending: ending}, nil)
}

// moveWorkers begins the promotion. The pin comes first, because it decides the labels of every replacement.
func (r *run) moveWorkers() error {
	r.enter(release.Promoting, release.EventPromoting, "committed; promoting "+r.Canary.Name)
	if late := r.state.Ending; late != nil && late.Manual {
		r.record(bake.Record{Kind: release.EventIgnored, Message: "abort was ignored: " + r.Accepts(release.SignalAbort).Error(),
			Actor: late.Actor})
	}
	if !r.cleared.HasWorkers {
		return nil
	}
	if err := r.pin(); err != nil {
		return err
	}
	return r.settle(task{summary: "Move the workers to " + r.Canary.Name, wait: endless}, act.MoveWorkers, r.ref, nil)
}

// promote makes the committed version the baseline, container by container.
func (r *run) promote() release.Ending {
	if err := r.replaceBaseline(); err != nil {
		return r.endingOf(err)
	}
	// The next promotion tries again.
	_ = workflow.ExecuteActivity(task{summary: "Let go of old images", attempts: 3}.on(r.ctx), act.PruneImages, r.ref).Get(r.ctx, nil)
	ending := release.End(release.Promoted, "%s replaced %s", r.Canary.Name, r.Baseline.Name)
	if r.Progress.Replays.Canary.Total > 0 {
		ending.Reason += ", after " + r.Progress.Evidence()
	}
	if r.state.Outage.Uncompared > 0 {
		ending.Reason += ". It was not compared, since no baseline instance could serve"
		return *ending
	}
	if !r.Request.Rollback { // a rollback has no bake, so it would list every gate as unchecked
		ending.Reason += r.Progress.Findings()
	}
	return *ending
}

func (r *run) pin() error {
	return r.settle(task{summary: "Pin " + r.Canary.Name + " for Compose"}, act.PinVersion, r.ref, nil)
}

func (r *run) replaceBaseline() error {
	if err := r.settle(task{summary: "Record " + r.Canary.Name + " as live"}, act.RecordPromotion, r.ref, nil); err != nil {
		return err
	}
	if r.cleared.HasWorkers {
		if err := r.settle(task{summary: "Remove the old workers"}, act.RemoveOldWorkers, r.ref, nil); err != nil {
			return err
		}
	} else if err := r.pin(); err != nil { // moveWorkers has not
		return err
	}
	timeout := r.cleared.ContainerTimeout.Std()
	for n, more := 1, true; more; n++ {
		t := task{summary: fmt.Sprintf("Replace containers, turn %d", n), wait: timeout}
		if err := r.settle(t, act.ReplaceContainer, r.ref, &more); err != nil {
			return err
		}
	}
	return r.settle(task{summary: "Drain and remove the spare containers", wait: timeout}, act.RemoveSurplus, r.ref, nil)
}

// close writes the ending, which GitHub and the notifiers are told of, and frees the service.
func (r *run) close(ending release.Ending) (release.Release, error) {
	r.Outcome, r.Reason, r.EndedAt = ending.Outcome, ending.Reason, workflow.Now(r.ctx)
	r.steer(bake.Enter{Phase: release.Ended})
	r.await(r.caughtUp)
	if r.ref.ID != "" {
		closing := activities.Closing{Ref: r.ref, Ending: ending}
		if err := r.settle(task{summary: "End: " + string(ending.Outcome)}, act.CloseRelease, closing, &r.Reason); err != nil {
			return r.Release, err
		}
	}
	r.await(r.caughtUp) // a signal that came too late is still reported
	if ending.Outcome == release.Cancelled {
		return r.Release, r.cancelled.Err()
	}
	return r.Release, nil
}
