package guard_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/timespan"
)

func TestAHealthyStepPassesEveryGateAtAnyShare(t *testing.T) {
	for _, share := range []float64{0.01, 0.1, 0.99, 0.99999, 1} {
		r := newRig(t)
		r.nextStep(share)
		r.run(gate.DefaultWarmup + second)
		for warm := r.status().Served; r.status().Served < warm+300; {
			r.run(second)
		}
		r.requireAllPass()
	}
}

func TestAPassSaysWhatItRulesOutAndNoTrafficIsNoPass(t *testing.T) {
	r := newRig(t)
	r.idle(10 * second)
	assert.Equal(t, gate.NoEvidence, r.report(gate.Errors).Verdict)
	assert.Equal(t, "needs 20s more of warm-up", r.report("latency-p95").Detail)

	r.baseline, r.canary = oneIn(50, failing), oneIn(50, failing)
	r.run(5 * minute)
	r.requireAllPass()
	assert.Regexp(t, `at most 2\.\d+%, and 1\.2× the baseline's`, r.report(gate.Errors).Detail)
	assert.InDelta(t, 20, r.status().CanaryTraffic.P50, 1.5)

	r.nextStep(1)
	r.run(second)
	assert.Contains(t, r.report(gate.Errors).Detail, "1.2× the baseline's", "the earlier steps' finding stands at 100%")
}

func TestABrokenCanaryIsMaskedAtOnceAndTripsAfterFewErrors(t *testing.T) {
	r := newRig(t)
	for range 3 {
		require.False(t, r.Masked())
		r.one(guard.Canary, gate.Result{Status: 503})
	}
	assert.True(t, r.Masked())
	r.requireCommitRefused(api.CodeSuspended)

	r.canary = failing
	r.run(15 * second)
	r.requireTrippedBy(gate.Errors)
	assert.LessOrEqual(t, r.status().CanaryTraffic.Errors, int64(8))
	assert.Less(t, r.status().Watched.Std(), 2*second, "suspended time is not bake time")
}

func TestErrorsCountOnlyWhenTheBaselineDoesNotShareThem(t *testing.T) {
	r := newRig(t)
	r.baseline, r.canary = oneIn(5, failing), oneIn(5, failing)
	r.run(5 * minute)
	r.requireAllPass()

	r.baseline = well
	r.run(minute)
	r.requireTrippedBy(gate.Errors)
}

func TestStallsPass(t *testing.T) {
	r := newRig(t)
	for range 4 {
		r.canary = failing
		r.run(3 * second)
		r.canary = well
		r.run(20 * second)
	}
	r.requireAllPass()
}

func TestAVerdictWaitsForTheBaseline(t *testing.T) {
	for name, baseline := range map[string]behaviour{
		"times out":         answers(504, 30*second),
		"is given up on":    func(uint64) reply { return reply{gate.Result{ClientGone: true}, 30 * second} },
		"is never heard of": hanging,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.baseline, r.canary = baseline, failing
			r.run(20 * second)
			assert.Equal(t, api.Suspended, r.state())
			r.baseline, r.canary = well, well
			r.run(2 * minute)
			r.requireAllPass()
		})
	}
}

func TestAnOpenWebSocketNeitherDelaysAVerdictForLongNorCountsAsSlow(t *testing.T) {
	r := newRig(t)
	r.run(minute)
	for _, arm := range []guard.Arm{guard.Baseline, guard.Canary} {
		ticket := r.Begin(r.now, guard.Request{Arm: arm, Split: guard.Split{Share: r.Share}, Randomised: true})
		ticket.FirstByte(r.now)
	}
	r.run(second)
	assert.Zero(t, r.report("latency-p99").Canary.Bad)
	r.one(guard.Canary, gate.Result{Status: 200, Outcome: "render_error"})
	r.run(6 * second)
	r.requireTrippedBy("render_error")
}

func TestWhatCountsAsAnError(t *testing.T) {
	for result, bad := range map[gate.Result]int64{
		{Status: 500}:                                 1,
		{Failed: true}:                                1,
		{Status: 200, Failed: true}:                   1,
		{Status: 200, Outcome: "refused"}:             1,
		{Status: 500, ClientGone: true}:               1,
		{Status: 200, Outcome: "cached"}:              0,
		{Status: 404}:                                 0,
		{ClientGone: true}:                            0,
		{Status: 200, Failed: true, ClientGone: true}: 0,
	} {
		r := newRig(t, gates(gate.Config{GoodOutcomes: []string{"cached"}}))
		r.one(guard.Canary, result)
		assert.Equal(t, bad, r.report(gate.Errors).Canary.Bad, "%+v", result)
	}
}

func TestOnlyRandomisedRequestsAreJudged(t *testing.T) {
	r := newRig(t)
	for _, result := range []gate.Result{{Status: 500}, {Status: 200}, {Status: 200, Outcome: "render_error"}} {
		for range 100 {
			ticket := r.Begin(r.now, guard.Request{Arm: guard.Canary, Split: guard.Split{Share: 0.1}})
			ticket.End(r.now, result)
		}
	}
	r.idle(second)
	assert.Equal(t, api.Watching, r.state())
	assert.Zero(t, r.status().Served)
	assert.Zero(t, r.report(gate.Errors).Canary)
}

func TestLatency(t *testing.T) {
	gaveUp := func(after time.Duration) behaviour {
		return func(uint64) reply { return reply{gate.Result{ClientGone: true}, after} }
	}
	for name, c := range map[string]struct {
		baseline, canary behaviour
		trips            bool
	}{
		"never answers":            {well, hanging, true},
		"slow tail":                {well, oneIn(20, answers(200, second)), true},
		"given up on when slow":    {well, gaveUp(second), true},
		"given up on at once":      {well, oneIn(2, gaveUp(time.Millisecond)), false},
		"a fifth slower":           {well, answers(200, 24*time.Millisecond), false},
		"both slow down threefold": {answers(200, 60*time.Millisecond), answers(200, 60*time.Millisecond), false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.run(minute)
			r.baseline, r.canary = c.baseline, c.canary
			r.run(minute)
			if c.trips {
				r.requireTrippedBy("latency-")
			} else {
				r.requireAllPass()
			}
		})
	}
}

func TestSlownessInTheWarmupPassesAlsoForAnInstanceThatJoinsLater(t *testing.T) {
	r := newRig(t, gates(gate.Config{Warmup: new(timespan.Duration(minute))}))
	for range 2 {
		r.Canaries++
		r.idle(0)
		r.canary = answers(200, 3*second)
		r.run(minute)
		r.canary = well
		r.run(minute)
		r.requireAllPass()
	}
}

func TestClientErrorsPauseUntilResumedAndThenOnlyOnANewStep(t *testing.T) {
	r := newRig(t)
	r.canary = oneIn(2, answers(404, 0))
	r.run(minute)
	assert.Equal(t, api.Suspended, r.state())
	assert.Equal(t, gate.Fail, r.report(gate.ClientErrors).Verdict)
	assert.Equal(t, gate.Pause, r.report(gate.ClientErrors).Action)
	r.requireCommitRefused(api.CodeSuspended)

	r.Resume(r.now)
	r.run(minute)
	r.requireAllPass()

	r.nextStep(0.2)
	r.run(minute)
	assert.Equal(t, gate.Fail, r.report(gate.ClientErrors).Verdict)
}

func TestNotifyNeverTouchesTraffic(t *testing.T) {
	r := newRig(t, action(gate.Errors, gate.Notify))
	r.canary = failing
	revision := r.status().Revision
	r.run(30 * second)
	assert.Equal(t, 30*second, r.status().Watched.Std())
	assert.Equal(t, gate.Fail, r.Resume(r.now).Gates[0].Verdict)
	assert.Equal(t, revision+1, r.status().Revision)
}

func TestOutcomeRules(t *testing.T) {
	for _, c := range []struct {
		outcome, responses string
		fires              bool
	}{
		{"render_error", "..x", true},
		{"http_400", "x.x", false},
		{"http_400", "x_x..x", true},
		{"http_400", "x_x_x", false},
		{"schema_invalid", "x.x.x.x.x.x.x.x.x.x.x", false},
		{"schema_invalid", "x.x.x.x.x.x.x.x.x.xx", true},
		{"empty_content", "xxxxxxxxx.xxxxxxxxx", false},
		{"empty_content", ".xxxxxxxxxx", true},
		{"refusal", "x..x", false},
		{"refusal", "x.x", true},
	} {
		r := newRig(t, gates(gate.Config{
			Actions: map[string]gate.Action{gate.Errors: gate.Notify}, Outcomes: []gate.Rule{{Outcome: "refusal", Count: 2, OfLast: 3}},
		}))
		for _, response := range c.responses {
			switch response {
			case 'x':
				r.one(guard.Canary, gate.Result{Status: 200, Outcome: c.outcome})
			case '.':
				r.one(guard.Canary, gate.Result{Status: 200})
			case '_':
				r.idle(40 * second)
			}
		}
		assert.Equal(t, c.fires, r.Masked(), "%+v", c)
		if r.idle(second); c.fires {
			r.requireTrippedBy(c.outcome)
		}
	}
}

func TestAnOutcomeThatTheBaselineShowsIsLeftToTheComparison(t *testing.T) {
	r := newRig(t)
	slow := r.Begin(r.now, guard.Request{Split: guard.Split{Share: r.Share}, Randomised: true})
	r.one(guard.Canary, gate.Result{Status: 200, Outcome: "render_error"})
	r.idle(second)
	slow.End(r.now, gate.Result{Status: 200, Outcome: "render_error"})
	r.run(minute)
	r.requireAllPass()

	r.BaselineShows("http_400")
	r.canary = reports("http_400")
	r.run(minute)
	r.requireTrippedBy(gate.Errors)
}

func TestMostRequestsFailGoesBackToTheLastSplit(t *testing.T) {
	r := newRig(t)
	r.run(minute)
	r.nextStep(1)
	r.canary = oneIn(2, failing)
	r.run(second)
	share, fellBack := r.FellBack()
	assert.True(t, fellBack)
	assert.InDelta(t, 0.1, share, 0)
	assert.Equal(t, api.Watching, r.state())
	assert.Equal(t, gate.Notify, r.report(gate.MostRequestsFail).Action)
	r.requireCommitRefused(api.CodeSuspended)

	r.nextStep(share)
	assert.False(t, r.status().FellBack)
	r.run(minute)
	r.requireTrippedBy(gate.Errors)
	assert.False(t, r.status().Trip.NoBlock)
}

func TestMostRequestsFailWithNoEarlierSplitBlocksNothing(t *testing.T) {
	r := newRig(t)
	r.Guard, _ = guard.New(r.now, r.spec)
	r.nextStep(1)
	r.canary = oneIn(3, failing)
	r.run(10 * second)
	r.requireAllPass()
	r.canary = failing
	r.run(second)
	r.requireTrippedBy(gate.MostRequestsFail)
	assert.True(t, r.status().Trip.NoBlock)
}

func TestBudgets(t *testing.T) {
	budgets := gates(gate.Config{
		Budgets: gate.Budgets{ErrorRate: 0.02, P95: timespan.Duration(100 * time.Millisecond)},
		Actions: map[string]gate.Action{gate.Errors: gate.Notify, "latency-p50": gate.Notify, "latency-p95": gate.Notify, "latency-p99": gate.Notify},
	})
	for name, bad := range map[string]behaviour{gate.ErrorBudget: failing, "budget-p95": answers(200, 200*time.Millisecond)} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, budgets)
			r.baseline, r.canary = oneIn(100, bad), oneIn(100, bad)
			r.run(minute)
			r.requireAllPass()

			r.baseline, r.canary = oneIn(5, bad), oneIn(5, bad)
			r.run(minute)
			assert.Equal(t, gate.Fail, r.report(name).Verdict)
			assert.Equal(t, gate.Pause, r.report(name).Action)
			assert.False(t, r.Masked())
			r.Resume(r.now)
			r.run(minute)
			assert.Equal(t, gate.Pass, r.report(name).Verdict)

			r.baseline = well
			r.nextStep(0.1)
			r.run(minute)
			r.requireTrippedBy(name)
		})
	}
}

func TestACanaryJustOverBudgetIsHeldButNotBlamed(t *testing.T) {
	r := newRig(t, gates(gate.Config{Budgets: gate.Budgets{ErrorRate: 0.019}}))
	r.baseline, r.canary = oneIn(55, failing), oneIn(50, failing)
	r.run(2 * minute)
	assert.Equal(t, gate.NoEvidence, r.report(gate.ErrorBudget).Verdict)
	assert.False(t, r.report(gate.ErrorBudget).Idle)
}
