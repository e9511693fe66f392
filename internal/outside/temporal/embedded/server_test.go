package embedded

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/outside/temporal"
	"sluice/internal/release"
)

// tokens accepts each name as its own secret.
func tokens(t testing.TB) *auth.Store {
	token := func(name string, scope auth.Scope, services ...string) auth.Token {
		return auth.Token{Name: name, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(name))), Scopes: []auth.Scope{scope}, Services: services}
	}
	store, err := auth.NewStore([]auth.Token{
		token("operator", auth.Operate), token("pipeline", auth.Start), token("reader", auth.Read),
		token("alerts", auth.Alerts), token("limited", auth.Operate, "checkout"),
	})
	require.NoError(t, err)
	return store
}

func options(t testing.TB, dir string) Options {
	return Options{DataDir: dir, Config: config.Temporal{Listen: "127.0.0.1:0"}, Tokens: tokens(t)}
}

// awaitAbort stands in for the Release workflow, and returns who started and who aborted it.
func awaitAbort(ctx workflow.Context, req release.Request) ([]string, error) {
	var command release.Command
	workflow.GetSignalChannel(ctx, string(release.SignalAbort)).Receive(ctx, &command)
	return []string{req.Actor, command.Actor}, nil
}

type running struct {
	*Server
	client *temporal.Client
	stop   func()
}

func run(t testing.TB, options Options) running {
	s, err := Start(t.Context(), options)
	require.NoError(t, err)
	c, err := temporal.Dial(t.Context(), s.ClientOptions())
	require.NoError(t, err)
	w := worker.New(c.Client, release.TaskQueue, worker.Options{MaxHeartbeatThrottleInterval: 2 * time.Second})
	w.RegisterWorkflowWithOptions(awaitAbort, workflow.RegisterOptions{Name: release.WorkflowName})
	w.RegisterWorkflow(bake)
	w.RegisterActivity(heartbeat)
	require.NoError(t, w.Start())
	stop := sync.OnceFunc(func() {
		w.Stop()
		c.Close()
		assert.NoError(t, s.Stop())
	})
	t.Cleanup(stop)
	return running{s, c, stop}
}

func TestAReleaseIsStartedOnceAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	ctx, options := t.Context(), options(t, filepath.Join(t.TempDir(), "odd ?#% name"))
	first := run(t, options)
	req := release.Request{Service: "checkout", Image: "shop/checkout:2", Actor: "ci"}
	runID, attached, err := first.client.Start(ctx, req)
	require.NoError(t, err)
	assert.False(t, attached)
	first.stop()

	c := run(t, options).client
	again, attached, err := c.Start(ctx, req)
	require.NoError(t, err)
	assert.True(t, attached)
	assert.Equal(t, runID, again)
	open, err := c.Running(ctx, req.WorkflowID(), runID)
	require.NoError(t, err)
	assert.True(t, open)

	require.NoError(t, c.Signal(ctx, req.WorkflowID(), runID, release.SignalAbort, release.Command{Actor: "ops"}))
	var actors []string
	require.NoError(t, c.GetWorkflow(ctx, req.WorkflowID(), runID).Get(ctx, &actors))
	assert.Equal(t, []string{"ci", "ops"}, actors)
	for _, id := range []string{req.WorkflowID(), "never-started"} {
		open, err = c.Running(ctx, id, runID)
		require.NoError(t, err)
		assert.False(t, open)
		require.ErrorIs(t, c.Signal(ctx, id, runID, release.SignalAbort, release.Command{}), temporal.ErrNotRunning)
	}
}

func TestTheNamespaceIsReadyForReleases(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), run(t, options(t, t.TempDir())).client
	namespace, err := c.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: c.Namespace})
	require.NoError(t, err)
	assert.Equal(t, 30*24*time.Hour, namespace.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration())
	require.NoError(t, c.RegisterSearchAttributes(ctx))

	_, _, err = c.Start(ctx, release.Request{Service: "checkout", Image: "shop/checkout:2"})
	require.NoError(t, err)
	_, err = c.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID: "tick", TriggerImmediately: true,
		Action: &client.ScheduleWorkflowAction{Workflow: bake, Args: []any{0}, TaskQueue: release.TaskQueue},
	})
	require.NoError(t, err)
	for _, query := range []string{"SluiceService = 'checkout'", "WorkflowType = 'bake' AND ExecutionStatus = 'Completed'"} {
		require.Eventually(t, func() bool {
			found, err := c.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: query})
			return err == nil && found.GetCount() == 1
		}, time.Minute, 50*time.Millisecond, query)
	}
}

func TestABusyPortIsNamedAndChangesNothing(t *testing.T) {
	t.Parallel()
	busy, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer busy.Close()
	options := options(t, t.TempDir())
	options.Config.Listen = busy.Addr().String()
	_, err = Start(t.Context(), options)
	require.ErrorContains(t, err, busy.Addr().String())
	require.ErrorContains(t, err, "set temporal.listen")
	assert.NoFileExists(t, filepath.Join(options.DataDir, File))
}

func bake(ctx workflow.Context, beats int) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute, HeartbeatTimeout: 4 * time.Second})
	return workflow.ExecuteActivity(ctx, heartbeat, beats).Get(ctx, nil)
}

var retries atomic.Int64

func heartbeat(ctx context.Context, beats int) error {
	if activity.GetInfo(ctx).Attempt > 1 {
		retries.Add(1)
	}
	for range beats * 2 {
		activity.RecordHeartbeat(ctx)
		time.Sleep(time.Second)
	}
	return nil
}

// BenchmarkConcurrentBakes runs 200 ten-second bakes at once, each heartbeating every two seconds.
func BenchmarkConcurrentBakes(b *testing.B) {
	c := run(b, options(b, b.TempDir())).client
	for b.Loop() {
		var runs []client.WorkflowRun
		for range 200 {
			started, err := c.ExecuteWorkflow(b.Context(), client.StartWorkflowOptions{TaskQueue: release.TaskQueue}, bake, 5)
			require.NoError(b, err)
			runs = append(runs, started)
		}
		for _, started := range runs {
			require.NoError(b, started.Get(b.Context(), nil))
		}
	}
	b.ReportMetric(float64(retries.Load()), "missed-heartbeats")
}
