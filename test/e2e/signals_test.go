package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

func startByTemporal(t *testing.T, c client.Client, req release.Request) (client.WorkflowRun, string) {
	t.Helper()
	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "sluice"}, "Release", req)
	require.NoError(t, err)
	return run, release.ID(run.GetRunID())
}

func TestPromoteAndAbortAsTemporalSignals(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: harness.LongPlan})
	c, load := s.Temporal(), s.Load(100)

	for _, story := range []struct {
		tag, signal string
		outcome     release.Outcome
	}{{"v2", "promote", release.Promoted}, {"v3", "abort", release.RolledBack}} {
		run, id := startByTemporal(t, c, release.Request{Service: "app", Image: s.Image(story.tag)})
		s.AwaitTraffic(id)

		var status release.Release
		answer, err := c.QueryWorkflow(t.Context(), run.GetID(), "", "status")
		require.NoError(t, err)
		require.NoError(t, answer.Get(&status))
		assert.Equal(t, "baking at 10%", status.State())

		require.NoError(t, c.SignalWorkflow(t.Context(), run.GetID(), "", story.signal, nil))
		require.NoError(t, run.Get(t.Context(), &status))
		assert.Equal(t, story.outcome, status.Outcome, status.Reason)
		s.Serves("v2")
	}
	assert.Positive(t, load.StopWhole().Answers["v3"])
	assert.Contains(t, s.Do("blocked"), "aborted by admin")
}

func TestCancelledTerminatedAndMalformedWorkflowsLeaveNothing(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: harness.LongPlan})
	c, load, v2 := s.Temporal(), s.Load(100), s.Image("v2")

	run, id := startByTemporal(t, c, release.Request{Service: "app", Image: v2})
	s.AwaitTraffic(id)
	require.NoError(t, c.CancelWorkflow(t.Context(), run.GetID(), ""))
	s.AwaitOutcome(id, release.Cancelled)
	s.Serves("v1")

	run, id = startByTemporal(t, c, release.Request{Service: "app", Image: v2})
	s.AwaitTraffic(id)
	require.NoError(t, c.TerminateWorkflow(t.Context(), run.GetID(), "", "from the UI"))
	assert.Contains(t, s.AwaitOutcome(id, release.Cancelled).Reason, "terminated")
	s.Serves("v1")

	var status release.Release
	run, _ = startByTemporal(t, c, release.Request{Service: "ap", Image: v2})
	require.NoError(t, run.Get(t.Context(), &status))
	assert.Equal(t, release.Refused, status.Outcome)
	assert.Contains(t, status.Reason, `the nearest is "app"`)

	load.StopWhole()
	assert.NotContains(t, s.Do("blocked"), "v2")
}

func TestPauseApproveAndSignalsOutOfPlace(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: "{steps: [{percent: 20, bake: 1s, approval: true}, {percent: 50, bake: 1h}], min_requests: 10, hold: 0s}"})
	c, load := s.Temporal(), s.Load(100)
	id := s.Start(s.Image("v2"))

	r := s.AwaitPhase(id, release.AwaitingApproval)
	assert.Contains(t, s.Sluice("resume", "app").Output(), "resume does not apply")
	require.NoError(t, c.SignalWorkflow(t.Context(), r.WorkflowID, "", "resume", nil))
	s.AwaitEvent(id, "resume was ignored")
	require.NoError(t, c.SignalWorkflow(t.Context(), r.WorkflowID, "", "weight", []int{1}))
	s.AwaitEvent(id, "weight was ignored")

	s.Do("approve", "app", "--reason", "looks fine")
	s.Await(id, func(r api.Release) bool { return r.Percent == 50 && r.Progress.Bake.String() == "1h" })
	s.Do("pause", "app")
	paused := s.AwaitPhase(id, release.Paused)
	before := s.Await(id, func(r api.Release) bool { return r.Progress.Canary.Requests > paused.Progress.Canary.Requests+60 })
	after := s.Await(id, func(r api.Release) bool { return r.Progress.Canary.Requests > before.Progress.Canary.Requests+60 })
	assert.Equal(t, before.Progress.Baked, after.Progress.Baked, "a pause stops the clock")
	s.Do("resume", "app")
	s.Await(id, func(r api.Release) bool { return r.Progress.Baked > after.Progress.Baked })
	s.Do("promote", "app")

	r = s.AwaitOutcome(id, release.Promoted)
	assert.True(t, slices.ContainsFunc(r.Events, func(e release.Event) bool { return e.Message == "approve by "+e.Actor+": looks fine" && e.Actor != "" }))
	load.StopWhole()
}

func TestBothTiersStayArmedWhileWaitingForAnOperator(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: "{steps: [{percent: 20, bake: 1s, approval: true}], min_requests: 10}"})
	s.Load(100)

	id := s.Start(s.Image("v2"))
	s.AwaitPhase(id, release.AwaitingApproval)
	s.Control(s.Canaries()[0], "ERROR_RATE=1")
	assert.Contains(t, s.AwaitOutcome(id, release.RolledBack).Reason, "errors fired")

	id = s.Start(s.Image("v3"))
	s.AwaitPhase(id, release.AwaitingApproval)
	s.Docker("kill", s.Canaries()[0])
	r := s.AwaitOutcome(id, release.RolledBack)
	assert.Regexp(t, "container fired: .* exited with status 137", r.Reason)
	assert.NotEmpty(t, r.CanaryLog)
	s.Serves("v1")
}

func TestAbortTwiceInEveryPhase(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{
		Plan:    "{steps: [{percent: 20, bake: 1s, approval: true}], min_requests: 10, hold: 1h}",
		Service: "allowed_env: [STARTUP, LATENCY]",
	})
	load, v2 := s.Load(100), s.Image("v2")
	abort := func(id string) {
		t.Helper()
		s.Do("abort", id, "--no-block")
		s.Sluice("abort", id, "--no-block") // it may find the release over
		endings := slices.DeleteFunc(s.AwaitOutcome(id, release.RolledBack).Events, func(e release.Event) bool { return e.Kind != release.EventEnded })
		assert.Len(t, endings, 1)
	}

	starting := s.Start(v2, "--env", "STARTUP=1h")
	s.AwaitPhase(starting, release.Starting)
	queued := s.Start(v2)
	s.AwaitEvent(queued, "waiting for release")
	abort(queued)
	abort(starting)

	id := s.Start(v2)
	s.AwaitPhase(id, release.AwaitingApproval)
	abort(id)

	for _, phase := range []release.Phase{release.Holding, release.Paused} {
		id = s.Start(v2)
		s.AwaitPhase(id, release.AwaitingApproval)
		s.Do("approve", id)
		if s.AwaitPhase(id, release.Holding); phase == release.Paused {
			s.Do("pause", id)
		}
		s.AwaitPhase(id, phase)
		abort(id)
	}
	load.StopWhole()
	s.Serves("v1")
}

func TestABusyServiceAttachesQueuesRefusesOrIsTakenOver(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: "{steps: [{percent: 30, bake: 1h}], hold: 0s}"})
	load, v2, v3, v4 := s.Load(100), s.Image("v2"), s.Image("v3"), s.Image("v4")
	first := s.Start(v2)
	s.AwaitTraffic(first)
	assert.Equal(t, first, s.Start(v2), "an identical request attaches")

	busy := s.Release(v3, "--if-busy", "fail")
	assert.Equal(t, 4, busy.Code)
	assert.Contains(t, busy.Output(), "busy with release "+first)

	queued := s.Start(v4)
	s.AwaitEvent(queued, "waiting for release "+first)
	replacing := s.Start(v3, "--if-busy", "replace")
	assert.Contains(t, s.AwaitOutcome(first, release.Cancelled).Reason, "replaced by "+replacing)
	s.AwaitTraffic(replacing)
	s.Do("promote", "app")
	s.AwaitOutcome(replacing, release.Promoted)

	assert.Equal(t, "v3", s.AwaitTraffic(queued).Baseline.Name)
	s.Do("rollback", "app")
	s.AwaitOutcome(queued, release.Cancelled)
	s.Serves("v1")
	assert.Contains(t, s.Do("blocked"), "v3")
	assert.NotContains(t, s.Do("blocked"), "v4")
	load.StopWhole()
}
