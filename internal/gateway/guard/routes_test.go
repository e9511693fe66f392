package guard_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/route"
)

// withCheckout gives a release a control, 2% of errors on both versions, and a rare route on which the arms differ.
func withCheckout(t *testing.T, baseline, canary, control behaviour, adjust ...func(*api.Guard)) *rig {
	t.Helper()
	r := newRig(t, adjust...)
	r.Control, r.rareShare, r.rare = true, 0.005, [...]behaviour{baseline, canary, control}
	r.baseline, r.canary, r.control = oneIn(50, failing), oneIn(50, failing), oneIn(50, failing)
	return r
}

func gives(result gate.Result) behaviour {
	return func(uint64) reply { return reply{result, 20 * time.Millisecond} }
}

func (r *rig) failures() (all []gate.Report) {
	for _, report := range r.status().Gates {
		if report.Verdict == gate.Fail {
			all = append(all, report)
		}
	}
	return all
}

func TestARareRouteIsJudgedByItself(t *testing.T) {
	page, slow := gives(gate.Result{Status: 200, ContentType: "text/html; charset=utf-8"}), answers(200, 1200*time.Millisecond)
	json, empty := gives(gate.Result{Status: 200, ContentType: "application/json"}), gives(gate.Result{Status: 200, Empty: true})
	for name, c := range map[string]struct {
		baseline, canary, control behaviour
		gate, says                string
	}{
		"fails":                  {well, failing, well, gate.Errors, `^POST /checkout: [4-8] of [4-8] failed on the canary, 0 of \d+ on the baseline$`},
		"is slow":                {well, slow, well, gate.RouteLatency, `^POST /checkout: \d+ of \d+ took over \d+ms on the canary, 0 of .* control$`},
		"is empty":               {page, empty, page, gate.Responses, `answered an empty 200 on the canary`},
		"has another media type": {json, page, json, gate.Responses, `answered 200 text/html on the canary`},
		"redirects":              {page, answers(302, 0), page, gate.Responses, `answered 302 on the canary`},
		"is gone":                {page, answers(404, 0), page, gate.ClientErrors, `^POST /checkout: .* answered 404 on the canary`},

		"is slow on the control too":  {well, slow, slow, "", ""},
		"is empty on the control too": {page, empty, empty, "", ""},
		"is mended":                   {failing, page, failing, "", ""},
		"is new":                      {answers(404, 0), slow, answers(404, 0), "", ""},
		"is no longer cached":         {oneIn(2, answers(304, 0)), well, oneIn(2, answers(304, 0)), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := withCheckout(t, c.baseline, c.canary, c.control)
			for range 3 {
				r.run(2 * minute)
				r.restart()
			}
			r.run(minute)
			if c.gate == "" {
				r.requireAllPass()
				return
			}
			require.Len(t, r.failures(), 1)
			report := r.failures()[0]
			assert.Equal(t, [2]string{c.gate, "POST /checkout"}, [2]string{report.Name, report.Route})
			assert.Regexp(t, c.says, report.Detail)
			assert.LessOrEqual(t, r.Routes()["POST /checkout"].Canary.Total, int64(16))
		})
	}
}

func TestADeclaredRouteMayChangeButNotFail(t *testing.T) {
	declared := func(g *api.Guard) { g.Changes = []route.Pattern{"/checkout"} }
	for _, changed := range []behaviour{answers(404, 0), answers(204, 2*second)} {
		r := withCheckout(t, well, changed, well, declared)
		r.rareShare = 0.3
		r.run(2 * minute)
		r.requireAllPass()
	}
	r := withCheckout(t, well, failing, well, declared)
	r.run(5 * minute)
	r.requireTrippedBy(gate.Errors)
}

func TestAChangeOfKindThatWasAcceptedDoesNotPauseAgain(t *testing.T) {
	r := withCheckout(t, well, answers(201, 0), well)
	r.rareShare = 0.1
	r.run(minute)
	require.Equal(t, api.Suspended, r.state())
	r.Resume(r.now)
	r.nextStep(0.3)
	r.restart()
	r.run(minute)
	r.requireAllPass()
}

func TestAStepWaitsWhileARouteLooksBroken(t *testing.T) {
	r := withCheckout(t, well, failing, well)
	for r.Routes()["POST /checkout"].Canary.Total < 3 {
		r.run(second)
	}
	r.idle(10 * second)
	assert.True(t, r.report(gate.Errors).Lacking())
	assert.Contains(t, r.report(gate.Errors).Detail, "POST /checkout: 3 of 3 failed")
}

func TestGatewaysPoolARoutesEvidence(t *testing.T) {
	f := newFleet(t, 4)
	for _, r := range f {
		r.rareShare, r.rare = 0.002, [...]behaviour{well, failing, well}
		r.baseline, r.canary = oneIn(50, failing), oneIn(50, failing)
	}
	report := f.runUntilFails(t, gate.Errors)
	assert.Regexp(t, "^POST /checkout: .* over 4 gateways$", report.Detail)
}

func TestLatencyBlamesTheCanaryOnlyIfItIsWorseThanTheControlToo(t *testing.T) {
	r := newRig(t)
	r.Control, r.canary, r.control = true, answers(200, 200*time.Millisecond), answers(200, 200*time.Millisecond)
	r.run(3 * minute)
	r.requireAllPass()
	assert.Equal(t, 3*minute-guard.TickEvery, r.status().Watched.Std().Truncate(guard.TickEvery)-guard.TickEvery, "it was never suspended")
	assert.Contains(t, r.report("latency-p50").Detail, "not shown to be worse than a fresh copy")

	r.canary = answers(200, 500*time.Millisecond)
	r.run(minute)
	r.requireTrippedBy("latency-")
}

func TestFewRequestsAndUnreportedOutcomesDoNotReadAsAPass(t *testing.T) {
	r := newRig(t)
	for range 8 {
		r.one(guard.Canary, gate.Result{Status: 200})
		r.one(guard.Baseline, gate.Result{Status: 200})
	}
	r.idle(second)
	for name, says := range map[string]string{gate.Errors: "only 8 canary requests", "render_error": "the app sends no X-Sluice-Outcome"} {
		report := r.report(name)
		assert.Equal(t, gate.NoEvidence, report.Verdict)
		assert.False(t, report.Lacking())
		assert.Contains(t, report.Detail, says)
	}
	r.one(guard.Canary, gate.Result{Status: 200, Outcome: "ok"})
	assert.Equal(t, gate.Pass, r.report("render_error").Verdict)
}
