package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"sluice/activities"
	"sluice/internal/bake"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

const (
	// A watch reports back after a tenth of the release's age, and no sooner than this. The history thus
	// grows with the logarithm of time: about 80 watches in a day, and 140 in a year.
	shortestWatch = 10 * time.Second
	// settleTime is the wait after a guard has refused the commit.
	settleTime = 2 * time.Second
)

// bake lets the state machine steer until the canary is committed, or returns the reason to stop short.
func (r *run) bake(begin bake.Begin) error {
	r.steer(begin)
	r.await(func() bool { return r.state.Committed || r.interruption() != nil })
	if r.state.Committed {
		return nil
	}
	return r.interruption()
}

// steer tells the state machine what has happened, and carries out its commands. It never blocks.
func (r *run) steer(input bake.Input) {
	var commands []bake.Command
	r.state, commands = bake.Next(r.state, input)
	r.Phase, r.Step, r.Percent = r.state.Phase, r.state.Step, r.state.Share()
	r.show()
	for _, command := range commands {
		r.carryOut(command)
	}
}

func (r *run) carryOut(command bake.Command) {
	switch c := command.(type) {
	case bake.Record:
		r.record(c)
	case bake.Grow:
		r.startTask(func(ctx workflow.Context) (bake.Input, error) {
			r.starting = r.grow(ctx, c.Percent)
			return bake.Done{}, r.starting.Get(ctx, nil)
		})
	case bake.Shift:
		r.startTask(func(ctx workflow.Context) (bake.Input, error) { return bake.Done{}, r.shift(ctx, c).Get(ctx, nil) })
	case bake.Watch:
		r.startTask(func(ctx workflow.Context) (bake.Input, error) { return r.watch(ctx, c) })
	case bake.Announce:
		r.startTask(func(ctx workflow.Context) (bake.Input, error) { return bake.Done{}, workflow.Await(ctx, r.caughtUp) })
	case bake.Commit:
		r.startTask(r.commit)
	case bake.RunHook:
		r.spawn(r.baking, func(ctx workflow.Context) (bake.Input, error) { return r.runHook(ctx, c.Hook) })
	case bake.End:
		r.stopBaking()
	case bake.Overrule:
		t := task{summary: "Stop the canary's traffic, even with no baseline", attempts: 1}
		workflow.ExecuteActivity(t.on(r.ctx), act.StopTraffic, activities.Closing{Ref: r.ref, Ending: c.Ending})
	}
}

// work carries out a command, and returns the input that answers it.
type work func(workflow.Context) (bake.Input, error)

// startTask replaces the task in progress.
func (r *run) startTask(w work) {
	r.dropTask()
	var ctx workflow.Context
	ctx, r.dropTask = workflow.WithCancel(r.baking)
	r.spawn(ctx, w)
}

// spawn does some work in the background, and steers by its result unless it has been cancelled.
func (r *run) spawn(ctx workflow.Context, w work) {
	workflow.Go(ctx, func(ctx workflow.Context) {
		input, err := w(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			r.steer(bake.Failed{Ending: new(r.endingOf(err))})
		default:
			r.steer(input)
		}
	})
}

// grow sizes the pool so that no canary carries more than a baseline instance did.
func (r *run) grow(ctx workflow.Context, percent float64) workflow.Future {
	t := task{
		summary: fmt.Sprintf("Start enough canaries of %s for %v%%", r.Canary.Name, percent),
		wait:    2 * r.cleared.ContainerTimeout.Std(),
	}
	return workflow.ExecuteActivity(t.forward(ctx), act.StartCanary, activities.Shift{Ref: r.ref, Percent: percent})
}

func (r *run) shift(ctx workflow.Context, s bake.Shift) workflow.Future {
	t := task{summary: fmt.Sprintf("Give %s %v%% of traffic", r.Canary.Name, s.Percent)}
	return workflow.ExecuteActivity(t.forward(ctx), act.SetWeights, activities.Shift{Ref: r.ref, Sequence: s.Sequence, Percent: s.Percent})
}

func (r *run) watch(ctx workflow.Context, w bake.Watch) (bake.Input, error) {
	if w.Later {
		timer := workflow.NewTimerWithOptions(ctx, settleTime, workflow.TimerOptions{Summary: "Let the guard settle"})
		if err := timer.Get(ctx, nil); err != nil {
			return nil, err
		}
	}
	// The step's event goes on the timeline before its first reading.
	if err := workflow.Await(ctx, r.caughtUp); err != nil {
		return nil, err
	}
	limit := max(shortestWatch, workflow.Now(ctx).Sub(r.StartedAt)/10)
	t := task{summary: "Watch the gates, " + r.State(), wait: limit}
	var reading bake.Reading
	watching := activities.Watching{Ref: r.ref, State: r.state, For: timespan.Duration(limit)}
	err := workflow.ExecuteActivity(t.forward(ctx), act.Watch, watching).Get(ctx, &reading)
	if reading.Progress.Gates != nil && ctx.Err() == nil {
		r.Progress = reading.Progress
	}
	return reading, err
}

func (r *run) commit(ctx workflow.Context) (bake.Input, error) {
	var committed bool
	t := task{summary: "Commit: the point of no return"}
	if err := workflow.ExecuteActivity(t.forward(ctx), act.CommitGuard, r.ref).Get(ctx, &committed); err != nil || !committed {
		return bake.Refused{}, err
	}
	return bake.Done{}, nil
}

func (r *run) runHook(ctx workflow.Context, h bake.Hook) (bake.Input, error) {
	t := task{summary: fmt.Sprintf("Run %s hook %s", h.Point, h.Name), wait: endless}
	err := workflow.ExecuteActivity(t.forward(ctx), act.RunHook, activities.HookCall{Ref: r.ref, Hook: h}).Get(ctx, nil)
	if h.Point == release.Load { // load gives no verdict
		err = nil
	}
	return bake.HookDone{Hook: h}, err
}
