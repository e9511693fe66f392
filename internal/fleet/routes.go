package fleet

import (
	"cmp"
	"context"
	"slices"

	"sluice/internal/gateway/api"
)

// Routes returns a service's routes over all gateways, the busiest first.
func (f *Fleet) Routes(ctx context.Context, service string) ([]api.Route, error) {
	lists, err := gather(f, func(g *api.Client) ([]api.Route, error) { return g.Routes(ctx, service) })
	all, at := []api.Route{}, map[string]int{}
	for _, r := range slices.Concat(lists...) {
		i, known := at[r.Name]
		if !known {
			at[r.Name], all = len(all), append(all, r)
			continue
		}
		sum := &all[i]
		sum.Requests += r.Requests
		sum.Canary, sum.Baseline = sum.Canary.Add(r.Canary), sum.Baseline.Add(r.Baseline)
		sum.CanarySlow, sum.BaselineSlow = sum.CanarySlow.Add(r.CanarySlow), sum.BaselineSlow.Add(r.BaselineSlow)
	}
	slices.SortStableFunc(all, func(a, b api.Route) int { return cmp.Compare(b.Requests, a.Requests) })
	return all, err
}
