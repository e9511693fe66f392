package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/gateway/api"
)

// Rename gives a service another name on every gateway that has it.
func (f *Fleet) Rename(ctx context.Context, from, to string) error {
	return f.each(func(g *api.Client) error {
		if err := g.RenameService(ctx, from, to); !api.Is(err, api.CodeNotFound) {
			return err
		}
		return nil
	})
}

// Delete takes a service off every gateway.
func (f *Fleet) Delete(ctx context.Context, service string) error {
	return f.each(func(g *api.Client) error { return g.DeleteService(ctx, service) })
}

// Services reads a service from each gateway.
func (f *Fleet) Services(ctx context.Context, service string) ([]api.ServiceStatus, error) {
	return gather(f, func(g *api.Client) (api.ServiceStatus, error) { return g.Service(ctx, service) })
}

// Traffic returns a service's recent requests a second over all gateways, and the share that failed.
func (f *Fleet) Traffic(ctx context.Context, service string) (rate, errorRate float64, err error) {
	statuses, err := f.Services(ctx, service)
	var failing float64
	for _, s := range statuses {
		rate += s.Rate
		failing += s.Rate * s.ErrorRate
	}
	if rate > 0 {
		errorRate = failing / rate
	}
	return rate, errorRate, err
}

// requiredSeries are those that dashboards and alerts rely on.
var requiredSeries = []string{"stella_router_requests_total", "stella_router_request_duration_seconds", "stella_router_routing_weight"}

// CheckSeries reports each gateway that lacks a required series for a service.
func (f *Fleet) CheckSeries(ctx context.Context, service string) error {
	return f.each(func(g *api.Client) error {
		exposition, err := g.Metrics(ctx, service)
		if err != nil {
			return err
		}
		for _, series := range requiredSeries {
			if !strings.Contains(exposition, series) {
				return fmt.Errorf("gateway %s does not export %s; check that the URL is its admin listener", g.URL, series)
			}
		}
		return nil
	})
}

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
