package workflows

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"sluice/activities"
	"sluice/internal/hook"
	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

const (
	// A watch reports back after a tenth of the release's age, and no sooner than this. The history thus
	// grows with the logarithm of time: about 80 watches in a day, and 140 in a year.
	shortestWatch = 10 * time.Second
	// maxRestarts and maxFallBacks end a release that keeps going round.
	maxRestarts  = 20
	maxFallBacks = 2
)

var errFellBack = errors.New("most requests failed at 100%")

// stage is a share of traffic and what must happen there.
type stage struct {
	number int
	release.Step
	phase       release.Phase
	minRequests int64
}

func (r *run) bakeStep(number int) error {
	return r.bake(stage{number, r.Plan.Steps[number-1], release.Baking, r.Plan.Required()})
}

// holdAndCommit moves to 100%, holds with the baseline idle, and commits the guard.
func (r *run) holdAndCommit() error {
	last := len(r.Plan.Steps)
	hold := stage{number: last + 1, Step: release.Step{Percent: 100, Bake: timespan.Duration(r.Plan.HoldTime())}, phase: release.Holding}
	if last == 0 {
		hold.minRequests = r.Plan.Required()
	}
	for {
		r.skipping = false
		err := r.bake(hold)
		for pause := time.Second; err == nil; pause *= 2 {
			var committed bool
			if err = r.step(task{summary: "Commit: the point of no return"}, act.CommitGuard, r.ref, &committed); err != nil || committed {
				return err
			}
			// A guard has doubts, which even a promote must wait out.
			_, _ = workflow.AwaitWithOptions(r.ctx, workflow.AwaitOptions{Timeout: pause, TimerOptions: workflow.TimerOptions{Summary: "Let the guard settle"}},
				func() bool { return r.interruption() != nil })
			r.skipping = false
			err = r.watch(hold)
		}
		if !errors.Is(err, errFellBack) {
			return err
		}
		r.skipping = false
		if err := r.bake(r.compared); err != nil {
			return err
		}
	}
}

// bake shifts traffic to a stage's share, and watches until the stage has passed.
func (r *run) bake(s stage) error {
	r.round++
	r.passed, r.approved, r.Progress.Baked, r.Progress.Served = false, false, 0, 0
	if err := r.growCanary(s.Percent); err != nil {
		return err
	}
	if err := r.setWeights(s.Percent); err != nil {
		return err
	}
	if r.Step = s.number; s.Percent < 100 {
		r.compared = s
	}
	message := fmt.Sprintf("%s has %s of traffic, for %s", r.Canary.Name, plain.Percent(s.Percent), s.Bake)
	if s.Bake == 0 {
		message = fmt.Sprintf("%s has %s of traffic", r.Canary.Name, plain.Percent(s.Percent))
	}
	r.enter(r.phaseIn(s), release.EventTraffic, message)

	loadCtx, stopLoad := workflow.WithCancel(r.ctx)
	defer stopLoad()
	for _, name := range r.Plan.Hooks.Load {
		t := task{summary: "Run load hook " + name, wait: endless, attempts: forwardAttempts}
		workflow.ExecuteActivity(t.on(loadCtx), act.RunHook, activities.HookCall{Ref: r.ref, Name: name, Point: hook.Load})
	}
	err := r.watch(s)
	// A step of 100% has no comparison of its own to fall back on.
	if errors.Is(err, errFellBack) && s.phase == release.Baking {
		if err = r.bake(r.compared); err == nil {
			return r.bake(s)
		}
	}
	return err
}

// phaseIn is the phase that the operator's signals leave a stage in.
func (r *run) phaseIn(s stage) release.Phase {
	switch {
	case r.paused:
		return release.Paused
	case r.passed && s.Approval && !r.approved:
		return release.AwaitingApproval
	}
	return s.phase
}
