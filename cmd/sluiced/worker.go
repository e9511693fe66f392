package main

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"sluice/activities"
	"sluice/internal/release"
	"sluice/internal/upkeep"
	"sluice/workflows"
)

// workerIdentity stays the same through a restart. The data directory's lock keeps it to one process.
func workerIdentity(dataDir string, external bool) string {
	if !external {
		return "sluiced"
	}
	host, _ := os.Hostname() // the directory alone then tells replicas apart
	return "sluiced@" + host + ":" + dataDir
}

// retryInterrupted spares the activities that this sluiced was running when it died the wait for their timeout.
func retryInterrupted(ctx context.Context, a *activities.Activities, identity string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	unfinished, err := a.Ledger.Unfinished(ctx, "")
	for _, r := range unfinished {
		err = cmp.Or(err, a.Temporal.RetryActivitiesOf(ctx, identity, r.WorkflowID, r.RunID))
	}
	return err
}

func startWorker(ctx context.Context, a *activities.Activities, identity string) (worker.Worker, error) {
	if err := upkeep.HandOver(ctx, a.Ledger, a.Temporal); err != nil {
		return nil, err
	}
	if err := retryInterrupted(ctx, a, identity); err != nil {
		slog.Warn("some releases will resume only when their activities time out", "error", err)
	}
	w := worker.New(a.Temporal.Client, release.TaskQueue, worker.Options{
		Identity:                     identity,
		Interceptors:                 []interceptor.WorkerInterceptor{a.Interceptor()},
		MaxHeartbeatThrottleInterval: activities.HeartbeatEvery,
		// Every running or queued release occupies a slot, and an abort must never wait for one.
		MaxConcurrentActivityExecutionSize: 100_000,
		MaxConcurrentActivityTaskPollers:   8,
		MaxConcurrentWorkflowTaskPollers:   8,
		// A task for a worker that has died goes to another after this.
		StickyScheduleToStartTimeout: 2 * time.Second,
		DeadlockDetectionTimeout:     10 * time.Second,
	})
	w.RegisterWorkflow(workflows.Release)
	w.RegisterWorkflow(workflows.Reconcile)
	w.RegisterWorkflow(workflows.Recover)
	w.RegisterWorkflow(workflows.Resume)
	w.RegisterActivityWithOptions(a, activity.RegisterOptions{SkipInvalidStructFunctions: true})
	return w, w.Start()
}
