package guard

import (
	"fmt"
	"strings"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/route"
)

const (
	// namedRoutes is how many of the routes that were not served are named.
	namedRoutes = 5
	// coverageEvery bounds the work of a status that is read often.
	coverageEvery = 500 * time.Millisecond
)

// coverage is the last report on which routes the canary has served.
type coverage struct {
	table  *route.Table
	report gate.Report
	at     time.Duration
}

// Cover gives the guard the service's routes, so that it can say which the canary has never served.
func (g *Guard) Cover(table *route.Table) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.coverage = coverage{table: table}
}

// knownRoutes counts the service's routes, with one for the requests that fit none. It is 0 while they are still being learnt.
func (g *Guard) knownRoutes() int {
	// A route with 0.5% of the traffic has nearly always been seen twice in so many requests.
	const enough = 1000
	if g.coverage.table == nil {
		return 0
	}
	var requests int64
	known := g.coverage.table.List()
	for _, k := range known {
		requests += k.Requests
	}
	if requests < enough {
		return 0
	}
	return len(known) + 1
}

// reportCoverage never fails and never holds a step.
func (g *Guard) reportCoverage() gate.Report {
	c := &g.coverage
	if c.report.Name != "" && g.life.Now-c.at < coverageEvery {
		return c.report
	}
	known := c.table.List()
	var unserved []string
	g.routes.mu.Lock()
	for _, k := range known {
		if r := g.routes.byName[k.Name]; r == nil || r.served[Canary].Load() == 0 {
			unserved = append(unserved, k.Name)
		}
	}
	g.routes.mu.Unlock()
	r := gate.Report{
		Name: gate.Routes, Tier: gate.Instant, Action: gate.Notify, Verdict: gate.Pass, Threshold: 1,
		Canary: gate.Counts{Bad: int64(len(unserved)), Total: int64(len(known))},
		Detail: fmt.Sprintf("the canary has served every known route (%d)", len(known)),
	}
	if len(unserved) > 0 {
		r.Verdict, r.Thin = gate.NoEvidence, true
		r.Detail = "the canary never served " + strings.Join(unserved[:min(len(unserved), namedRoutes)], ", ")
	}
	if more := len(unserved) - namedRoutes; more > 0 {
		r.Detail += fmt.Sprintf(" or %d rarer routes", more)
	}
	c.report, c.at = r, g.life.Now
	return r
}
