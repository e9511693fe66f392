package main

import (
	"net/http"
	"time"

	"sluice/internal/gate"
	processsim "sluice/internal/gate/process/sim"
	"sluice/internal/gate/sim"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
)

type table struct {
	title string
	peers bool
	rows  []row
}

// A row with models or clients runs request by request through the guard. The rest need only the errors gate.
type row struct {
	name string
	sim.Scenario
	models []model
	// clients is how many are sticky. Unsticky is the share of the requests that come from others.
	clients          int
	unsticky, uneven float64
	control, replay  bool
	site             *site
	// process adds the gates on logs, memory and CPU.
	process *processsim.Scenario
	// seenAs is the regression as the peers see it, if a model causes it.
	seenAs  sim.Fault
	explain func(time.Duration, api.GuardStatus)
	target  target
	// times multiplies the bakes of a row that sampling error could carry over its target.
	times int
}

type option func(*row)

const bake = 15 * time.Minute

// newRow starts from a 15-minute bake at 10%.
func newRow(name string, rate, errorRate float64, t target, options ...option) row {
	r := row{name: name, target: t, Scenario: sim.Scenario{Rate: rate, ErrorRate: errorRate, Steps: []sim.Step{{Share: 0.1, Bake: bake}}}}
	for _, apply := range options {
		apply(&r)
	}
	return r
}

func share(s float64) option { return func(r *row) { r.Steps[0].Share = s } }
func gateways(n int) option  { return func(r *row) { r.Gateways = n } }
func clients(n int) option   { return func(r *row) { r.clients = n } }
func times(n int) option     { return func(r *row) { r.times = n } }
func with(m ...model) option { return func(r *row) { r.models = append(r.models, m...) } }

func threeSteps(r *row) {
	r.Steps = []sim.Step{{Share: 0.05, Bake: bake / 3}, {Share: 0.25, Bake: bake / 3}, {Share: 0.5, Bake: bake / 3}}
}

func overrun(r *row) { r.PlannedBake, r.Steps[0].Bake = bake, 3*bake }

func breaks(errorRate float64, at time.Duration) option {
	return func(r *row) { r.Regression = sim.Fault{ErrorRate: errorRate, At: at} }
}

func outage(errorRate float64, length time.Duration) option {
	return func(r *row) { r.Outage = sim.Fault{ErrorRate: errorRate, At: 4 * time.Minute, For: length} }
}

func stalls(errorRate float64) option {
	return func(r *row) {
		r.Stalls = sim.Stalls{ErrorRate: errorRate, Every: 5 * time.Minute, For: 3 * time.Second}
	}
}

func tables() []table {
	const minute, second = time.Minute, time.Second
	timeout, hangUp := gate.Result{Status: http.StatusGatewayTimeout}, gate.Result{ClientGone: true}
	allSlow := always(func(r *request) {
		if r.at > 4*minute && r.at < 10*minute {
			r.latency *= 3
		}
	})
	hangs := always(func(r *request) {
		if r.arm == guard.Canary && r.at > 8*minute {
			r.latency = longest
		}
	})
	flaps := always(func(r *request) {
		if r.arm == guard.Canary && r.at%(30*second) < 3*second {
			r.result.Status = http.StatusInternalServerError
		}
	})
	afterWarmup := func(limit time.Duration) target { return caughtWithin(limit, gate.DefaultWarmup) }
	return append([]table{
		{"Healthy: share rolled back", true, []row{
			newRow("20 rps, 1% canary, 2% errors", 20, 0.02, healthy, share(0.01)),
			newRow("20 rps, 0.5% errors", 20, 0.005, healthy),
			newRow("200 rps, 0.5%; both arms fail 30% for 6 minutes", 200, 0.005, healthy, outage(0.3, 6*minute)),
			newRow("1000 rps, 0.5%; each arm alone fails 20% for 3 s, about every 5 minutes", 1000, 0.005, healthy, stalls(0.2), times(4)),
			newRow("200 rps, 0.5%; each arm alone fails outright for 3 s, about every 5 minutes", 200, 0.005, healthy, stalls(1), times(20)),
			newRow("20 rps, no other errors; the same stalls", 20, 0, healthy, stalls(1), times(10)),
			newRow("200 rps, 0.5%; steps of 5%, 25% and 50%", 200, 0.005, healthy, threeSteps),
			newRow("200 rps, 0.5%; the bake overruns threefold", 200, 0.005, healthy, overrun),
			newRow("10,000 rps, 0.5%", 10000, 0.005, healthy),
			newRow("200 rps, 5%; the canary fails 5.5%, the most that is tolerated", 200, 0.05, healthy, breaks(0.055, 0), times(4)),
			newRow("200 rps, 0.5%; four gateways", 200, 0.005, healthy, gateways(4)),
			newRow("200 rps, 0.5%; four gateways, and the outright 3 s stalls", 200, 0.005, healthy, gateways(4), stalls(1), times(4)),
			newRow("20 rps, no other errors; four gateways, and the same stalls", 20, 0, healthy, gateways(4), stalls(1), times(10)),
		}},
		{"Regression: harm", true, []row{
			newRow("200 rps, 0.5% → 100%", 200, 0.005, harmAtMost(10), breaks(1, 0), times(4)),
			newRow("1000 rps, 0.5% → 20%", 1000, 0.005, harmAtMost(11), breaks(0.2, 0), times(4)),
			newRow("200 rps, 0.5% → 5%", 200, 0.005, harmAtMost(13), breaks(0.05, 0), times(4)),
			newRow("200 rps, 0.5% → 1.5%", 200, 0.005, harmAtMost(24), breaks(0.015, 0), times(4)),
			newRow("200 rps, 2% → 4%", 200, 0.02, harmAtMost(41), breaks(0.04, 0), times(4)),
			newRow("200 rps, 0.5% → 5% from minute 8", 200, 0.005, harmAtMost(23), breaks(0.05, 8*minute), times(4)),
			newRow("20 rps, 1% canary, 2% → 20%", 20, 0.02, harmAtMost(8), share(0.01), breaks(0.2, 0), times(4)),
			newRow("200 rps, 0.5% → 5% from minute 8; steps of 5%, 25% and 50%", 200, 0.005, harmAtMost(40), threeSteps, breaks(0.05, 8*minute)),
			newRow("200 rps, 0.5% → 5% from minute 38 of a 15-minute plan", 200, 0.005, harmAtMost(30), overrun, breaks(0.05, 38*minute)),
			newRow("10,000 rps, 0.5% → 5%", 10000, 0.005, harmAtMost(20), breaks(0.05, 0)),
			newRow("200 rps, 0.5% → 1.5%; four gateways", 200, 0.005, harmAtMost(48), breaks(0.015, 0), gateways(4)),
			newRow("200 rps, 0.5% → 100%; four gateways", 200, 0.005, harmAtMost(44), breaks(1, 0), gateways(4)),
		}},
		{"Healthy, request by request: share rolled back", false, []row{
			newRow("200 rps; each arm freezes alone for 100–500 ms about every 20 s", 200, 0, healthy, with(logNormal, freezes)),
			newRow("200 rps; both arms slow down threefold for 6 minutes", 200, 0, healthy, with(logNormal, allSlow)),
			newRow("200 rps; the canary is 15% slower", 200, 0, healthy, with(logNormal, slowCanary(1.15, 1))),
			newRow("5 rps, no other errors; the outright 3 s stalls", 5, 0, healthy, stalls(1), with(logNormal), times(3)),
			newRow("50 rps, 0.5%; a 2-minute outage, in which the canary fails 5 s sooner", 50, 0.005, healthy, outage(1, 2*minute), with(baselineLags(5*second, timeout))),
			newRow("20 rps, 0.5%; the same, 30 s sooner", 20, 0.005, healthy, outage(1, 2*minute), with(baselineLags(30*second, timeout))),
			newRow("20 rps; the same, and the baseline hangs until clients give up at 10 s", 20, 0, healthy, outage(1, 2*minute), with(baselineLags(10*second, hangUp))),
			newRow("200 sticky clients, 20 rps, 0.5%; one canary client always fails", 20, 0.005, healthy, clients(200), with(brokenClient)),
			newRow("200 sticky clients, 20 rps, 0.5%; one client in ten always fails", 20, 0.005, healthy, clients(200), with(brokenTenth)),
			newRow("200 sticky clients, 20 rps, 0.5%; the outright 3 s stalls", 20, 0.005, healthy, clients(200), stalls(1)),
		}},
		{"Regression, request by request: median time to rollback", false, []row{
			newRow("200 rps with freezes; the canary is twice as slow (after warm-up)", 200, 0, afterWarmup(20*second), with(logNormal, slowCanary(2, 1), freezes)),
			newRow("200 rps with freezes; 5% of its requests are ten times slower (after warm-up)", 200, 0, afterWarmup(45*second), with(logNormal, slowCanary(10, 0.05), freezes)),
			newRow("20 rps; the canary alone fails outright for 3 s in every 30", 20, 0, caughtWithin(5*minute, 0), with(flaps)),
			newRow("20 rps; the canary stops answering at minute 8", 20, 0, caughtWithin(45*second, 8*minute), with(logNormal, hangs)),
			newRow("200 sticky clients, 20 rps, 0.5% → 100% at minute 8", 20, 0.005, caughtWithin(minute, 8*minute), clients(200), breaks(1, 8*minute)),
			newRow("200 sticky clients, 20 rps; the canary stops answering at minute 8", 20, 0, caughtWithin(2*minute, 8*minute), clients(200), with(logNormal, hangs)),
		}},
	}, webTables()...)
}
