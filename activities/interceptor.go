package activities

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	sdk "go.temporal.io/sdk/temporal"

	"sluice/internal/release"
	"sluice/internal/timespan"
)

// HeartbeatEvery is how often a running activity shows that its worker is alive, and hears of cancellation.
// Each beat is a write for Temporal, and the SDK cancels an activity whose beat takes longer than this, so
// a shorter time makes a busy server busier.
const HeartbeatEvery = 4 * time.Second

// troubleAttempt is the attempt at which a step's failures are put on the release's timeline.
const troubleAttempt = 4

// Interceptor gives every activity its heartbeat and its sorting of errors.
func (a *Activities) Interceptor() interceptor.WorkerInterceptor { return &workerInterceptor{a: a} }

type workerInterceptor struct {
	interceptor.WorkerInterceptorBase
	a *Activities
}

func (w *workerInterceptor) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &activityInterceptor{interceptor.ActivityInboundInterceptorBase{Next: next}, w.a}
}

type activityInterceptor struct {
	interceptor.ActivityInboundInterceptorBase
	a *Activities
}

func (i *activityInterceptor) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	beating, stop := context.WithCancel(ctx)
	var heart sync.WaitGroup
	defer heart.Wait()
	defer stop()
	heart.Go(func() {
		for timespan.Sleep(beating, HeartbeatEvery/3) == nil { // the SDK sends the first at once, and spaces out the rest
			activity.RecordHeartbeat(ctx)
		}
	})
	result, err := i.Next.ExecuteActivity(ctx, in)
	if err == nil {
		return result, nil
	}
	if sdk.IsCanceledError(context.Cause(ctx)) {
		return nil, ctx.Err()
	}
	err = classify(err)
	if info := activity.GetInfo(ctx); info.Attempt == troubleAttempt && len(in.Args) > 0 && !sdk.IsApplicationError(err) {
		if ref, ok := in.Args[0].(interface{ releaseID() string }); ok {
			if r, readErr := i.a.Ledger.Release(ctx, ref.releaseID()); readErr == nil {
				i.a.Ledger.Mention(ctx, r, release.EventWarning,
					fmt.Sprintf("%s keeps failing, and is being retried: %v", info.ActivityType.Name, err))
			}
		}
	}
	return nil, err
}
