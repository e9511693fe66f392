package workflows

import (
	"fmt"
	"time"

	"sluice/activities"
	"sluice/internal/hook"
	"sluice/internal/release"
)

// pullTimeout bounds one attempt at preflight, most of which is the pull.
const pullTimeout = time.Hour

func (r *run) waitTurn() error {
	if err := r.settle(task{summary: "Record the request"}, act.OpenRelease, r.Request, &r.ref); err != nil {
		return err
	}
	r.ID = r.ref.ID
	return r.step(task{summary: "Wait until " + r.Service + " is free", wait: endless}, act.WaitTurn, r.ref, nil)
}

func (r *run) preflight() error {
	r.enter(release.Preflight, release.EventPreflight, "running preflight checks")
	if err := r.step(task{summary: "Check everything, and pin the image", wait: pullTimeout}, act.Preflight, r.ref, &r.cleared); err != nil {
		return err
	}
	r.Baseline, r.Canary, r.Plan = r.cleared.Baseline, r.cleared.Canary, r.cleared.Plan
	return nil
}

// startCanary gives the canary weight 0 before it exists, so that it gets nothing when it is registered.
func (r *run) startCanary() error {
	r.started = true
	r.announce(release.Starting, release.EventNote, fmt.Sprintf("starting %s beside %s, with plan %s", r.Canary.Name, r.Baseline.Name, r.Plan.Name), "")
	if err := r.step(task{summary: "Keep " + r.Baseline.Name + " for rollback"}, act.PinBaseline, r.ref, nil); err != nil {
		return err
	}
	if err := r.setWeights(0); err != nil {
		return err
	}
	if err := r.growCanary(0); err != nil {
		return err
	}
	r.announce(release.Starting, release.EventCanaryStarted, "canary "+r.Canary.Name+" is ready", "")
	return nil
}

// growCanary sizes the pool so that no canary carries more than a baseline instance did.
func (r *run) growCanary(percent float64) error {
	t := task{summary: fmt.Sprintf("Start enough canaries of %s for %v%%", r.Canary.Name, percent), wait: 2 * r.cleared.Patience.Std()}
	return r.step(t, act.StartCanary, activities.Shift{Ref: r.ref, Percent: percent}, nil)
}

func (r *run) setWeights(percent float64) error {
	r.sequence++
	t := task{summary: fmt.Sprintf("Give %s %v%% of traffic", r.Canary.Name, percent)}
	if err := r.step(t, act.SetWeights, activities.Shift{Ref: r.ref, Sequence: r.sequence, Percent: percent}, nil); err != nil {
		return err
	}
	r.Percent = percent
	return nil
}

// hooks runs checks one after another. An operator's promote skips those still to come.
func (r *run) hooks(point hook.Point, names []string) error {
	for _, name := range names {
		if r.skipping {
			break
		}
		t := task{summary: fmt.Sprintf("Run %s hook %s", point, name), wait: endless}
		if err := r.step(t, act.RunHook, activities.HookCall{Ref: r.ref, Name: name, Point: point}, nil); err != nil {
			return err
		}
		r.record(activities.Entry{Kind: release.EventNote, Message: fmt.Sprintf("%s hook %s passed", point, name)})
	}
	return nil
}
