package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"sluice/internal/gate"
	"sluice/internal/gate/sim"
	gateway "sluice/internal/gateway/api"
	"sluice/internal/plain"
	"sluice/internal/server/api"
)

func (a *app) routesCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "routes SERVICE",
		Short:             "List a service's routes, and how each did in the latest release",
		Example:           "  sluice routes checkout",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeService,
		RunE: a.connected(func(ctx context.Context, c *api.Client, args []string) error {
			routes, err := c.Routes(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(routes, func() {
				var rows [][]string
				for i, r := range routeShares(routes) {
					rows = append(rows, []string{
						r.Name, gate.Percent(r.Share), counts(routes[i].Canary), counts(routes[i].Baseline),
						counts(routes[i].CanarySlow), counts(routes[i].BaselineSlow),
					})
				}
				a.table([]string{"ROUTE", "TRAFFIC", "CANARY FAILED", "BASELINE FAILED", "CANARY SLOW", "BASELINE SLOW"}, rows)
			})
		}),
	}
}

func routeShares(routes []gateway.Route) []sim.Route {
	var total int64
	for _, r := range routes {
		total += r.Requests
	}
	shares := make([]sim.Route, len(routes))
	for i, r := range routes {
		shares[i] = sim.Route{Name: r.Name, Share: float64(r.Requests) / float64(total)}
	}
	return shares
}

func (a *app) printRouteForecast(f sim.Forecast) {
	if len(f.Routes) == 0 {
		return
	}
	var rows [][]string
	for _, r := range f.Routes {
		rows = append(rows, []string{r.Name, gate.Percent(r.Share), plain.Number(r.CanaryRequests), fmt.Sprintf("%.0f%%", 100*r.RolledBack)})
	}
	a.table([]string{"RAREST ROUTES", "TRAFFIC", "CANARY REQUESTS", "CAUGHT IF IT ALWAYS FAILS"}, rows)
	if f.RareRoutes > 0 {
		a.say("%d of the %d routes are too rare for this plan to catch half the time. A longer bake or a larger share helps.", f.RareRoutes, f.AllRoutes)
	}
	a.say("")
}
