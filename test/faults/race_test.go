//go:build faults

package faults

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"sluice/internal/release"
	"sluice/test/harness"
)

// holdUp stops the next call whose name holds some text, before or after it takes effect, and runs
// meanwhile. It returns once the call has gone on.
func holdUp(proxy *harness.Proxy, text string, effectFirst bool, provoke, meanwhile func()) {
	var taken atomic.Bool
	reached, proceed, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	proxy.Inject(func(call harness.Call, pass func()) bool {
		pass = sync.OnceFunc(pass)
		if strings.Contains(call.Name, text) && !taken.Swap(true) {
			defer close(done)
			if effectFirst {
				pass()
			}
			close(reached)
			<-proceed
		}
		pass()
		return true
	})
	provoke()
	<-reached
	meanwhile()
	close(proceed)
	<-done
}

func TestAbortRacesTheCommitAndLateCalls(t *testing.T) {
	t.Parallel()
	r := newRig(t, harness.Options{Plan: waitingPlan}, embedded)
	promote := func() { r.Do("promote", "app") }

	id := r.begin(r.good("v2"))
	r.AwaitTraffic(id)
	holdUp(r.toGateway, "/guard/commit", false, promote, func() { r.Do("abort", "app") })
	r.settled(id, release.RolledBack, "v1")

	id = r.begin(r.good("v3"))
	r.AwaitTraffic(id)
	holdUp(r.toGateway, "POST /api/v1/router/routing/weights", false, promote, func() {
		r.Do("abort", "app")
		r.AwaitOutcome(id, release.RolledBack)
	})
	r.settled(id, release.RolledBack, "v1")

	req := r.good("v4")
	holdUp(r.toDocker, "/containers/create", false, func() { id = r.begin(req) }, func() {
		r.Do("abort", "app")
		r.AwaitOutcome(id, release.RolledBack)
	})
	harness.Eventually(t, func() error {
		left := r.Containers("label=sluice.release=" + id) // the call may be the canary's or the control's
		return harness.Unless(len(left) == 0, "a late call has left %q", left)
	})
	r.settled(id, release.RolledBack, "v1")

	id = r.begin(r.good("v5"))
	r.AwaitTraffic(id)
	holdUp(r.toGateway, "/guard/commit", true, promote, func() {
		assert.Contains(t, r.Sluice("abort", "app").Output(), "sluice rollback app")
		current := r.AwaitPhase(id, release.Holding)
		assert.NoError(t, r.Temporal().SignalWorkflow(t.Context(), current.WorkflowID, "", "abort", nil))
		r.AwaitEvent(id, "abort was ignored")
	})
	r.settled(id, release.Promoted, "v5")
}

func TestAWorkflowIsResetOrTerminatedAfterTheCommit(t *testing.T) {
	t.Parallel()
	r := newRig(t, harness.Options{Plan: waitingPlan, Replicas: 2}, embedded)
	c := r.Temporal()

	id := r.begin(r.good("v2"))
	current := r.AwaitTraffic(id)
	var lastTask int64
	for events := c.GetWorkflowHistory(t.Context(), current.WorkflowID, "", false, 0); events.HasNext(); {
		event, err := events.Next()
		require.NoError(t, err)
		if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			lastTask = event.GetEventId()
		}
	}
	reset, err := c.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &common.WorkflowExecution{WorkflowId: current.WorkflowID}, WorkflowTaskFinishEventId: lastTask, Reason: "from the UI",
	})
	require.NoError(t, err)
	assert.ErrorContains(t, c.GetWorkflow(t.Context(), current.WorkflowID, reset.GetRunId()).Get(t.Context(), nil), "does not hold the service's lock")
	r.settled(id, release.Cancelled, "v1")

	id = r.begin(r.good("v3"))
	current = r.AwaitTraffic(id)
	holdUp(r.toDocker, "/stop", true, func() { r.Do("promote", "app") }, func() {
		assert.NoError(t, c.TerminateWorkflow(t.Context(), current.WorkflowID, "", "from the UI"))
	})
	r.settled(id, release.Promoted, "v3")
}
