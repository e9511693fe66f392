package cli

import (
	"fmt"
	"strconv"

	"sluice/internal/gate"
	"sluice/internal/gate/sim"
	"sluice/internal/plain"
)

func (a *app) printForecast(f sim.Forecast) {
	a.say("%s requests a second, of which %s fail", plain.Number(f.Rate), gate.Percent(f.ErrorRate))
	var rows [][]string
	for i, step := range f.Steps {
		note := ""
		if step.Inconclusive {
			note = " (past max_wait: inconclusive; raise the percent or lower min_requests)"
		} else if step.ToMinRequests > step.Bake {
			note = " (the step waits)"
		}
		rows = append(rows, []string{
			strconv.Itoa(i + 1), plain.Percent(step.Percent), step.Bake.String(), plain.Number(step.CanaryRequests),
			step.ToMinRequests.String() + note,
		})
	}
	if rows != nil {
		a.say("")
		a.table([]string{"STEP", "CANARY", "BAKE", "REQUESTS", fmt.Sprintf("TIME TO %d GOOD RESPONSES", f.Plan.Required())}, rows)
	}
	a.say("")
	if f.Healthy == nil {
		a.say("No step splits the traffic, so nothing is compared. Only the instant rules and budgets apply.")
		return
	}
	rows = nil
	for _, c := range f.Regressions {
		median := ""
		if c.Median > 0 {
			median = c.Median.String()
		}
		rows = append(rows, []string{
			c.Name, gate.Percent(c.ErrorRate), fmt.Sprintf("%.0f%%", 100*c.RolledBack), median, fmt.Sprintf("%.0f", c.Harm),
		})
	}
	a.table([]string{"REGRESSION", "ERROR RATE", "CAUGHT", "MEDIAN TIME", "EXTRA ERRORS"}, rows)
	a.say("")
	a.printRouteForecast(f)
	a.say("False rollbacks: %s of %d simulated healthy releases. The bound for all statistical gates together is 1%%.",
		gate.Percent(f.Healthy.RolledBack), f.Healthy.Bakes)
}

func (a *app) printRouteForecast(f sim.Forecast) {
	if len(f.Routes) == 0 {
		return
	}
	var rows [][]string
	for _, r := range f.Routes {
		rows = append(rows, []string{
			r.Name, gate.Percent(r.Share), plain.Number(r.CanaryRequests), fmt.Sprintf("%.0f%%", 100*r.RolledBack),
		})
	}
	a.table([]string{"RAREST ROUTES", "TRAFFIC", "CANARY REQUESTS", "CAUGHT IF IT ALWAYS FAILS"}, rows)
	if f.RareRoutes > 0 {
		a.say("%d of the %d routes are too rare for this plan to catch half the time. A longer bake or a larger share helps.",
			f.RareRoutes, f.AllRoutes)
	}
	a.say("")
}
