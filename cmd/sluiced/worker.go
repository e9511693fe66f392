package main

import (
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"sluice/activities"
	"sluice/internal/release"
	"sluice/workflows"
)

func startWorker(a *activities.Activities) (worker.Worker, error) {
	w := worker.New(a.Temporal.Client, release.TaskQueue, worker.Options{
		Interceptors:                 []interceptor.WorkerInterceptor{a.Interceptor()},
		MaxHeartbeatThrottleInterval: activities.HeartbeatEvery / 2,
		// Every running or queued release occupies a slot, and an abort must never wait for one.
		MaxConcurrentActivityExecutionSize: 100_000,
		MaxConcurrentActivityTaskPollers:   8,
		MaxConcurrentWorkflowTaskPollers:   8,
		// A task for a worker that has died goes to another after this.
		StickyScheduleToStartTimeout: time.Second,
		DeadlockDetectionTimeout:     10 * time.Second,
	})
	w.RegisterWorkflow(workflows.Release)
	w.RegisterWorkflow(workflows.Reconcile)
	w.RegisterWorkflow(workflows.Recover)
	w.RegisterActivityWithOptions(a, activity.RegisterOptions{SkipInvalidStructFunctions: true})
	return w, w.Start()
}
