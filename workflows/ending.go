package workflows

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"sluice/activities"
	"sluice/internal/gate"
	"sluice/internal/release"
)

// stopTraffic takes the canary to weight 0 for good, unless the commit got there first.
func (r *run) stopTraffic(ending release.Ending) (committed bool, _ release.Ending) {
	r.Phase = release.Aborting
	var stopped activities.Stopped
	if err := r.settle(task{summary: "Stop the canary's traffic"}, act.StopTraffic, activities.Closing{Ref: r.ref, Ending: ending}, &stopped); err != nil {
		return false, r.endingOf(err)
	}
	return stopped.Committed, stopped.Ending
}

// withdraw blocks the version if it earned that, and drains and removes the canary.
func (r *run) withdraw(ending release.Ending) release.Ending {
	r.Percent = 0
	r.announce(release.Aborting, release.EventAborting, "canary traffic has stopped: "+ending.Reason, ending.Actor)
	// The version that a rollback brings back has already proved itself.
	if ending.Block && !r.Request.Rollback {
		_ = r.settle(task{summary: "Block " + r.Canary.Name}, act.RecordBlock, activities.Closing{Ref: r.ref, Ending: ending}, nil) // fails only if the run is lost
	}
	if r.dropped != nil {
		_ = r.dropped.Get(r.ctx, nil) // it may yet create a container, which must be there to be removed
	}
	if err := r.settle(task{summary: "Drain and remove the canary", wait: r.cleared.Patience.Std()}, act.RemoveCanary, r.ref, nil); err != nil {
		ending.Reason += ". The canary could not be removed: " + r.endingOf(err).Reason
	}
	r.await(r.caughtUp)                                                                            // the pin depends on the phase in the ledger
	_ = r.settle(task{summary: "Hold Compose to " + r.Baseline.Name}, act.PinBaseline, r.ref, nil) // fails only if the run is lost
	if r.Request.Migration != "" {
		ending.Reason += ". Its migration was not reversed; if the data must go back too, follow " + cmp.Or(r.cleared.RestoreURL, "the service's restore procedure")
	}
	return ending
}

// promote makes the committed version the baseline, container by container.
func (r *run) promote() release.Ending {
	r.Percent = 100
	r.announce(release.Promoting, release.EventPromoting, "committed; promoting "+r.Canary.Name, "")
	if r.abort != nil {
		r.record(activities.Entry{Kind: release.EventIgnored, Message: "abort was ignored: " + r.Accepts(release.SignalAbort).Error(), Actor: r.abort.Actor})
	}
	if err := r.replaceBaseline(); err != nil {
		return r.endingOf(err)
	}
	_ = workflow.ExecuteActivity(task{summary: "Let go of old images", attempts: 3}.on(r.ctx), act.PruneImages, r.ref).Get(r.ctx, nil) // the next promotion tries again
	ending := release.End(release.Promoted, "%s replaced %s", r.Canary.Name, r.Baseline.Name)
	for _, g := range r.Progress.Gates {
		if g.Name == gate.Errors && g.Verdict == gate.Pass && g.Canary.Total > 0 {
			ending.Reason += "; errors: " + g.Detail
		}
	}
	return *ending
}

func (r *run) replaceBaseline() error {
	if err := r.settle(task{summary: "Record " + r.Canary.Name + " as live"}, act.RecordPromotion, r.ref, nil); err != nil {
		return err
	}
	replacing := activities.Replacing{Ref: r.ref}
	if err := r.settle(task{summary: "Pin " + r.Canary.Name + " for Compose"}, act.PinVersion, r.ref, &replacing.Labels); err != nil {
		return err
	}
	patience := r.cleared.Patience.Std()
	for n, more := 1, true; more; n++ {
		if err := r.settle(task{summary: fmt.Sprintf("Replace container %d", n), wait: patience}, act.ReplaceContainer, replacing, &more); err != nil {
			return err
		}
	}
	return r.settle(task{summary: "Drain and remove the spare containers", wait: patience}, act.RemoveSurplus, r.ref, nil)
}

// close writes the ending, which GitHub and the notifiers are told of, and frees the service.
func (r *run) close(ending release.Ending) (release.Release, error) {
	r.Phase, r.Outcome, r.Reason, r.EndedAt = release.Ended, ending.Outcome, ending.Reason, workflow.Now(r.ctx)
	r.show()
	if r.await(r.caughtUp); r.ref.ID != "" {
		if err := r.settle(task{summary: "End: " + string(ending.Outcome)}, act.CloseRelease, activities.Closing{Ref: r.ref, Ending: ending}, nil); err != nil {
			return r.Release, err
		}
	}
	r.await(r.caughtUp) // a signal that came too late is still reported
	if ending.Outcome == release.Cancelled {
		return r.Release, r.cancelled.Err()
	}
	return r.Release, nil
}
