package workflows

import (
	"errors"
	"strconv"
	"time"

	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"sluice/activities"
	"sluice/internal/bake"
	"sluice/internal/plain"
	"sluice/internal/release"
)

// act names the activities. It is never dereferenced.
var act *activities.Activities

const (
	// heartbeatTimeout is how long an activity is held up by a sluiced that dies and does not come back.
	heartbeatTimeout = 15 * time.Second
	// callTimeout bounds one attempt at a step that has nothing to wait for.
	callTimeout = time.Minute
	// Going forward is given up after about five minutes of failures. Cleaning up never is.
	forwardAttempts = 150
	forever         = 0
	// endless stands for no limit, where Temporal wants one.
	endless = 10 * 365 * 24 * time.Hour
)

// run is one release in progress.
type run struct {
	release.Release
	// ctx outlives cancellation, so that cleaning up does too. cancelled is the workflow's own.
	ctx, cancelled workflow.Context
	ref            activities.Ref
	cleared        activities.Cleared

	// started is set from the first change to containers or gateways.
	started bool
	// starting is the last activity that starts containers. It may still be at work after an ending.
	starting workflow.Future
	// recorded is ready when every entry so far is in the ledger.
	recorded workflow.Future
	entries  int
	// lost is set when the run finds that the release is no longer its own.
	lost error

	state bake.State
	// baking ends with the bake, and takes its task and hooks with it.
	baking               workflow.Context
	stopBaking, dropTask workflow.CancelFunc
}

func newRun(ctx workflow.Context, req release.Request) *run {
	r := &run{cancelled: ctx, state: bake.At(release.Status{Service: req.Service, Phase: release.Queued}), dropTask: func() {}}
	r.ctx, _ = workflow.NewDisconnectedContext(ctx)
	r.baking, r.stopBaking = workflow.WithCancel(r.ctx)
	r.Request, r.Service, r.Phase, r.StartedAt = req, req.Service, release.Queued, workflow.Now(ctx)
	return r
}

// attend lets operators signal and query the run.
func (r *run) attend() error {
	execution := workflow.GetInfo(r.ctx).WorkflowExecution
	r.WorkflowID, r.RunID = execution.ID, execution.RunID
	r.listen()
	return workflow.SetQueryHandlerWithOptions(r.ctx, release.StatusQuery, func() (release.Release, error) { return r.Release, nil },
		workflow.QueryHandlerOptions{Description: "The phase, the versions, and the last reading of the gates"})
}

// task is how an activity is run and shown.
type task struct {
	summary string
	// wait is how much longer than a plain call one attempt may take.
	wait     time.Duration
	attempts int32
}

func (t task) on(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             plain.Markdown(plain.Clip(t.summary, 90)),
		StartToCloseTimeout: callTimeout + t.wait,
		HeartbeatTimeout:    heartbeatTimeout,
		WaitForCancellation: true,
		RetryPolicy: &sdk.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 2 * time.Second,
			MaximumAttempts: t.attempts},
	})
}

// forward is on for a step that is given up if it keeps failing.
func (t task) forward(ctx workflow.Context) workflow.Context {
	t.attempts = forwardAttempts
	return t.on(ctx)
}

// step runs an activity that moves the release forward. The SDK takes activities, their input and their result untyped.
func (r *run) step(t task, activity, input, result any) error {
	return r.wait(func(ctx workflow.Context) workflow.Future {
		return workflow.ExecuteActivity(t.forward(ctx), activity, input)
	}, result)
}

// wait starts an activity and waits for it. The wait ends early, with the reason, if the release is aborted or cancelled.
func (r *run) wait(start func(workflow.Context) workflow.Future, result any) error {
	if cause := r.interruption(); cause != nil {
		return cause
	}
	future := start(r.baking)
	r.await(func() bool { return future.IsReady() || r.interruption() != nil })
	if cause := r.interruption(); cause != nil {
		r.starting = future
		return cause
	}
	return future.Get(r.ctx, result)
}

// settle runs an activity that nothing may interrupt, until it succeeds or fails for good.
func (r *run) settle(t task, activity, input, result any) error {
	if r.lost != nil {
		return r.lost
	}
	t.attempts = forever
	err := workflow.ExecuteActivity(t.on(r.ctx), activity, input).Get(r.ctx, result)
	r.noteLoss(err)
	return err
}

func (r *run) await(condition func() bool) {
	_ = workflow.Await(r.ctx, condition) // r.ctx is never cancelled
}

func (r *run) interruption() error {
	switch {
	case r.state.Ending != nil:
		return r.state.Ending
	case r.cancelled.Err() != nil:
		return release.End(release.Cancelled, "the workflow was cancelled, or another release replaced it")
	}
	return r.lost
}

func (r *run) noteLoss(err error) {
	if failure, ok := errors.AsType[*sdk.ApplicationError](err); ok && failure.Type() == activities.NotHolderError {
		r.lost = err
	}
}

// endingOf turns what stopped a step into the release's ending.
func (r *run) endingOf(cause error) release.Ending {
	if cause == nil {
		return release.Ending{}
	}
	r.noteLoss(cause)
	if ending, ok := errors.AsType[*release.Ending](cause); ok {
		return *ending
	}
	message := cause.Error()
	if failure, ok := errors.AsType[*sdk.ApplicationError](cause); ok {
		var ending release.Ending
		if failure.Type() == activities.EndingError && failure.Details(&ending) == nil {
			return ending
		}
		message = failure.Message()
	}
	return *release.End(release.Failed, "%s", message)
}

// enter moves to a phase that comes before or after the bake.
func (r *run) enter(phase release.Phase, kind release.EventKind, message string) {
	r.steer(bake.Enter{Phase: phase, Kind: kind, Message: message})
}

// record queues an entry for the timeline. Entries keep their order, and no change of traffic waits for one.
func (r *run) record(c bake.Record) {
	r.entries++
	entry := activities.Entry{Kind: c.Kind, Message: c.Message, Actor: c.Actor}
	entry.Once = workflow.GetInfo(r.ctx).WorkflowExecution.RunID + "/" + strconv.Itoa(r.entries)
	if c.Phase != release.Ended { // only closing the release stores that, along with its outcome
		entry.Phase, entry.Step, entry.Percent = c.Phase, c.Step, c.Percent
	}
	previous := r.recorded
	done, set := workflow.NewFuture(r.ctx)
	r.recorded = done
	workflow.Go(r.ctx, func(ctx workflow.Context) {
		_ = workflow.Await(ctx, func() bool {
			return (previous == nil || previous.IsReady()) && (r.ref.ID != "" || r.Phase == release.Ended)
		})
		entry.Ref = r.ref
		if r.ref.ID != "" && r.lost == nil {
			t := task{summary: entry.Message, attempts: forever}
			r.noteLoss(workflow.ExecuteActivity(t.on(ctx), act.Record, entry).Get(ctx, nil))
		}
		set.SetValue(nil)
	})
}

// flush waits for the queued entries, unless the release must stop.
func (r *run) flush() {
	r.await(func() bool { return r.caughtUp() || r.interruption() != nil })
}

func (r *run) caughtUp() bool { return r.recorded == nil || r.recorded.IsReady() }
