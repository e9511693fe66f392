package workflows

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"sluice/activities"
	"sluice/internal/bake"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// The clock is the SDK's simulated one, and the activities are stand-ins: no real bake can last this long.
func TestALongBakeKeepsTheHistorySmall(t *testing.T) {
	for length, most := range map[time.Duration]int{24 * time.Hour: 100, 365 * 24 * time.Hour: 170} {
		var suite testsuite.WorkflowTestSuite
		suite.SetLogger(quiet)
		env := suite.NewTestWorkflowEnvironment()
		env.SetTestTimeout(time.Minute)
		env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
		env.RegisterActivity(act.Watch)
		plan := release.Plan{Steps: []release.Step{{Percent: 10, Bake: timespan.Duration(length)}}}
		env.OnActivity(act.OpenRelease, mock.Anything, mock.Anything).Return(activities.Ref{ID: "r1"}, nil)
		env.OnActivity(act.Preflight, mock.Anything, mock.Anything).Return(activities.Cleared{Plan: plan}, nil)
		env.OnActivity(act.StartCanary, mock.Anything, mock.Anything).Return(1, nil)
		env.OnActivity(act.StopTraffic, mock.Anything, mock.Anything).
			Return(activities.Stopped{Ending: *release.End(release.Inconclusive, "enough")}, nil)
		for _, plain := range []any{act.WaitTurn, act.Record, act.PinBaseline, act.SetWeights, act.RemoveCanary} {
			env.OnActivity(plain, mock.Anything, mock.Anything).Return(nil)
		}
		env.OnActivity(act.CloseRelease, mock.Anything, mock.Anything).Return("enough", nil)
		began, watches := env.Now(), 0
		env.OnActivity(act.Watch, mock.Anything, mock.Anything).
			AfterFn(func() time.Duration { return max(shortestWatch, env.Now().Sub(began)/10) }).
			Return(func(_ context.Context, w activities.Watching) (bake.Reading, error) {
				watches++
				assert.GreaterOrEqual(t, w.For.Std(), env.Now().Sub(began)/12, "a watch must last as long as this test pretends")
				if env.Now().Sub(began) < length {
					return bake.Reading{Progress: release.Progress{Bake: plan.Steps[0].Bake}}, nil
				}
				return bake.Reading{Tripped: &release.Ending{Outcome: release.Inconclusive}}, nil
			})

		env.ExecuteWorkflow(Release, release.Request{Service: "app", Image: "app:v2"})
		require.NoError(t, env.GetWorkflowError())
		assert.GreaterOrEqual(t, env.Now().Sub(began), length)
		assert.LessOrEqual(t, watches, most, "each watch is six events, of the 51,200 that Temporal allows")
	}
}
