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

// watch keeps the gates armed, and obeys the operator, until the stage has passed or is skipped.
func (r *run) watch(s stage) error {
	r.stage = s
	for r.passed = false; ; {
		if cause := r.interruption(); cause != nil {
			return cause
		}
		if r.skipping || r.passed && r.phaseIn(s) == s.phase {
			return nil
		}
		if percent := r.weight; percent != nil {
			r.weight = nil
			if err := r.reweigh(*percent); err != nil {
				return err
			}
		}
		reading, err := r.read(s)
		if err != nil {
			return err
		}
		if err := r.act(s, reading); err != nil {
			return err
		}
	}
}

func (r *run) reweigh(percent float64) error {
	if err := r.growCanary(percent); err != nil {
		return err
	}
	if err := r.setWeights(percent); err != nil {
		return err
	}
	r.announce(r.Phase, release.EventTraffic, fmt.Sprintf("%s has %s of traffic", r.Canary.Name, plain.Percent(percent)), "")
	return nil
}

// read runs one watch. A signal cuts it short, with nothing decided.
func (r *run) read(s stage) (reading activities.Reading, err error) {
	signals := r.signals
	if r.flush(); r.signals != signals || r.interruption() != nil {
		return reading, nil
	}
	watch := activities.Watch{
		Shift: activities.Shift{Ref: r.ref, Sequence: r.sequence, Percent: r.Percent},
		Round: r.round, Bake: s.Bake, MinRequests: s.minRequests, Idle: r.phaseIn(s) != s.phase, Resumes: r.resumes,
		For: timespan.Duration(max(shortestWatch, workflow.Now(r.ctx).Sub(r.StartedAt)/10)),
	}
	ctx, cancel := workflow.WithCancel(r.ctx)
	defer cancel()
	t := task{summary: fmt.Sprintf("Watch the gates, %s", r.State()), wait: watch.For.Std(), attempts: forwardAttempts}
	future := workflow.ExecuteActivity(t.on(ctx), act.Bake, watch)
	r.await(func() bool { return future.IsReady() || r.signals != signals || r.interruption() != nil })
	if !future.IsReady() {
		return reading, nil
	}
	if err := future.Get(r.ctx, &reading); err != nil {
		return reading, err
	}
	if reading.Progress.Gates != nil {
		r.Progress = reading.Progress
		r.show()
	}
	return reading, nil
}

func (r *run) act(s stage, reading activities.Reading) error {
	switch reading.Decision {
	case activities.Stop:
		return reading.Ending
	case activities.Pause:
		r.paused = true
		r.announce(release.Paused, release.EventPaused, "paused: "+reading.Reason, "")
	case activities.Pass:
		if r.passed = true; r.phaseIn(s) == release.AwaitingApproval {
			r.announce(release.AwaitingApproval, release.EventApproval, fmt.Sprintf("step %d has passed, and waits for approval", s.number), "")
		}
	case activities.Restart:
		if r.restarts++; r.restarts > maxRestarts {
			return release.End(release.Failed, "%s, and the step has begun again %d times", reading.Reason, maxRestarts)
		}
		r.round++
		r.passed = false
		r.announce(r.phaseIn(s), release.EventWarning, reading.Reason+", so the step begins again", "")
		return r.setWeights(r.Percent)
	case activities.FallBack:
		if r.fallBacks++; r.fallBacks > maxFallBacks || r.compared.number == 0 {
			return release.End(release.Inconclusive, "most requests keep failing at 100%%, though no comparison with the baseline blames %s", r.Canary.Name)
		}
		r.record(activities.Entry{Kind: release.EventWarning, Message: "most requests failed at 100%, so traffic is back at the last split for the comparison to decide"})
		if s.Percent < 100 { // an operator's weight took this step to 100%
			r.round++
			return r.reweigh(s.Percent)
		}
		return errFellBack
	case activities.Undecided:
	}
	return nil
}
