package cli

import (
	"context"

	"github.com/spf13/cobra"

	"sluice/internal/gate"
	"sluice/internal/gate/sim"
	gateway "sluice/internal/gateway/api"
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
