package main

import (
	"fmt"
	"time"

	"sluice/internal/gate"
	processsim "sluice/internal/gate/process/sim"
	"sluice/internal/gate/sim"
)

func control(r *row)  { r.control = true }
func mixed(r *row)    { r.unsticky = 0.5 }
func replayed(r *row) { r.replay = true }
func uneven(r *row)   { r.uneven = 3 }

// everyGate adds a control, and the gates on the logs, memory and CPU of the nth healthy process.
func everyGate(n int) option {
	return func(r *row) { r.control, r.process = true, &processsim.Healthy()[n] }
}

func routes(n int) option {
	s := newSite(n)
	return func(r *row) { r.site, r.control, r.models = s, true, append(r.models, logNormal, unlikeRoutes) }
}

// routeFails comes after routes.
func routeFails(rank int) option {
	return func(r *row) {
		r.name += fmt.Sprintf("; one with %s of the traffic always fails", gate.Percent(r.site.share(rank)))
		r.models = append(r.models, onRoute(rank, fail))
		r.seenAs = sim.Fault{ErrorRate: r.ErrorRate + r.site.share(rank)}
	}
}

// webTables has the rows with browsers, routes and young processes. All run through the guard.
func webTables() []table {
	few, some, many := routes(5), routes(50), routes(2000)
	afterWarmup := caughtWithin(40*time.Second, gate.DefaultWarmup)
	return []table{
		{"Healthy, with browsers: rolled back, paused", false, []row{
			newRow("5 browsers, 2 rps, 0.5%", 2, 0.005, undisturbed, clients(5), few),
			newRow("5 browsers, 2 rps; the outright 3 s stalls", 2, 0, undisturbed, clients(5), few, stalls(1)),
			newRow("20 browsers, 5 rps, 0.5%; one canary browser always fails", 5, 0.005, undisturbed, clients(20), few, with(brokenClient)),
			newRow("30 browsers, 15 rps; the outright 3 s stalls", 15, 0, undisturbed, clients(30), few, stalls(1)),
			newRow("200 browsers of uneven activity, 20 rps, 2%", 20, 0.02, undisturbed, clients(200), uneven, some),
			newRow("200 browsers, 20 rps, 0.5%; one in ten always fails", 20, 0.005, undisturbed, clients(200), some, with(brokenTenth)),
			newRow("1000 browsers, 50 rps; the outright 3 s stalls", 50, 0, undisturbed, clients(1000), few, stalls(1)),
			newRow("30 browsers and API clients, 20 rps, 0.5%; one canary browser always fails", 20, 0.005, undisturbed,
				clients(30), mixed, few, with(brokenClient)),
			newRow("200 browsers and API clients, 20 rps, 0.5%; the outright 3 s stalls", 20, 0.005, undisturbed,
				clients(200), mixed, few, stalls(1)),
		}},
		{"Regression, with browsers: harm", false, []row{
			newRow("5 browsers, 2 rps, 0.5% → 100%", 2, 0.005, stoppedAfter(20), clients(5), few, breaks(1, 0)),
			newRow("20 browsers, 5 rps, 0.5% → 100%", 5, 0.005, stoppedAfter(20), clients(20), few, breaks(1, 0)),
			newRow("30 browsers, 15 rps, 0.5% → 100%", 15, 0.005, stoppedAfter(20), clients(30), few, breaks(1, 0)),
			newRow("30 browsers, 15 rps, 0.5% → 100% at minute 8", 15, 0.005, stoppedAfter(25), clients(30), few, breaks(1, 8*time.Minute)),
			newRow("1000 browsers, 200 rps, 0.5% → 100%", 200, 0.005, stoppedAfter(20), clients(1000), few, breaks(1, 0)),
			newRow("30 browsers and API clients, 30 rps, 0.5% → 100%", 30, 0.005, stoppedAfter(20), clients(30), mixed, few, breaks(1, 0)),
			newRow("1000 browsers and API clients, 200 rps, 0.5% → 100%", 200, 0.005, stoppedAfter(20), clients(1000), mixed, few, breaks(1, 0)),
			newRow("100 browsers, 50 rps, 0.5%, 50 routes", 50, 0.005, stoppedAfter(20), clients(100), some, routeFails(20)),
			newRow("30 browsers, 15 rps; a route with 21% answers an empty 200", 15, 0, stoppedAfter(30), clients(30), few, with(onRoute(1, empty))),
			newRow("100 browsers, 50 rps; a route with 14% is 1.2 s slower", 50, 0, stoppedAfter(60), clients(100), few, with(onRoute(2, slowDown))),
		}},
		{"Healthy, with routes: rolled back, paused", true, []row{
			newRow("50 rps, 1%, 5 routes", 50, 0.01, undisturbed, few),
			newRow("50 rps, 1%, 50 routes", 50, 0.01, undisturbed, some),
			newRow("50 rps, 1%, 2000 routes", 50, 0.01, undisturbed, many),
			newRow("50 rps, 50 routes; the outright 3 s stalls", 50, 0, undisturbed, some, stalls(1)),
			newRow("50 rps, 1%, 50 routes; both arms fail 30% for 6 minutes", 50, 0.01, undisturbed, some, outage(0.3, 6*time.Minute)),
		}},
		{"Regression on one route: harm", true, []row{
			newRow("50 rps, 1%, 5 routes", 50, 0.01, stoppedAfter(8), few, routeFails(4)),
			newRow("50 rps, 1%, 50 routes", 50, 0.01, stoppedAfter(8), some, routeFails(41)),
			newRow("50 rps, 1%, 2000 routes", 50, 0.01, stoppedAfter(8), many, routeFails(22)),
			newRow("200 rps, 1%, 2000 routes", 200, 0.01, stoppedAfter(8), many, routeFails(91)),
		}},
		{"Other regressions on one route: harm", false, []row{
			newRow("50 rps, 1%, 50 routes; one with 0.5% is 1.2 s slower", 50, 0.01, stoppedAfter(16), some, with(onRoute(41, slowDown))),
			newRow("50 rps, 1%, 5 routes; one with 14% answers an empty 200", 50, 0.01, stoppedAfter(16), few, with(onRoute(2, empty))),
		}},
		{"Healthy but young, with every gate: rolled back, paused", false, []row{
			newRow("50 rps, 1%; a cache starts empty", 50, 0.01, undisturbed, few, everyGate(4), with(emptyCache)),
			newRow("50 rps, 1%; a runtime compiles as it goes", 50, 0.01, undisturbed, few, everyGate(1), with(compiling)),
			newRow("50 rps, 1%; each of 50 routes loads at first use", 50, 0.01, undisturbed, some, everyGate(8), with(lazyRoutes)),
			newRow("50 rps, 1%; three times slower for two minutes, with freezes", 50, 0.01, undisturbed, few, everyGate(0), with(warmingUp, freezes)),
			newRow("100 unlike browsers, 30 rps; a runtime compiles, and sessions are lost", 30, 0.005, undisturbed,
				clients(100), few, everyGate(3), with(unlikeClients, compiling, signedOut)),
		}},
		{"Healthy, with replay and every gate: rolled back, paused", false, []row{
			newRow("One request every 5 s, 1%, 5 routes", 0.2, 0.01, undisturbed, few, everyGate(0), replayed),
			newRow("The same, with the outright 3 s stalls and freezes", 0.2, 0.01, undisturbed, few, everyGate(0), replayed, stalls(1), with(freezes)),
			newRow("20 rps, 5%, 50 routes", 20, 0.05, undisturbed, some, everyGate(0), replayed),
			newRow("20 rps, 50 routes; the outright 3 s stalls", 20, 0, undisturbed, some, everyGate(0), replayed, stalls(1)),
			newRow("20 rps, 1%; both arms fail 30% for 6 minutes", 20, 0.01, undisturbed, few, everyGate(0), replayed, outage(0.3, 6*time.Minute)),
			newRow("20 rps, 1%; a cache starts empty", 20, 0.01, undisturbed, few, everyGate(4), replayed, with(emptyCache)),
			newRow("20 rps, 1%; each of 50 routes loads at first use", 20, 0.01, undisturbed, some, everyGate(8), replayed, with(lazyRoutes)),
		}},
		{"Regression with replay: harm", false, []row{
			newRow("One request every 5 s, 1% → 100%", 0.2, 0.01, stoppedAfter(0), few, replayed, breaks(1, 0)),
			newRow("20 rps, 1% → 100% at minute 8", 20, 0.01, stoppedAfter(0), few, replayed, breaks(1, 8*time.Minute)),
			newRow("50 rps, 1%, 50 routes", 50, 0.01, stoppedAfter(0), some, replayed, routeFails(41)),
			newRow("50 rps, 1%, 50 routes; one with 0.5% is 1.2 s slower", 50, 0.01, stoppedAfter(0), some, replayed, with(onRoute(41, slowDown))),
			newRow("50 rps, 1%, 5 routes; one with 14% answers an empty 200", 50, 0.01, stoppedAfter(0), few, replayed, with(onRoute(2, empty))),
		}},
		{"Regression beside a control: median time to a stop after warm-up", false, []row{
			newRow("200 rps with freezes; the canary is twice as slow", 200, 0, afterWarmup, control, with(logNormal, slowCanary(2, 1), freezes)),
			newRow("200 rps; the same, in a runtime that compiles as it goes", 200, 0, afterWarmup,
				control, with(logNormal, slowCanary(2, 1), compiling, freezes)),
			newRow("200 rps with freezes; 5% of its requests are ten times slower", 200, 0, caughtWithin(2*time.Minute, gate.DefaultWarmup),
				control, with(logNormal, slowCanary(10, 0.05), freezes)),
		}},
	}
}
