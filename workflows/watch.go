package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"sluice/activities"
	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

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
