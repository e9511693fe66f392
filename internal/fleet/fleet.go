// Package fleet drives all of the gateways as one.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"sluice/internal/config"
	"sluice/internal/gateway/api"
)

// Fleet is every gateway. A change succeeds only when all have taken it.
type Fleet struct {
	gateways []*api.Client
}

// New makes a client for each endpoint. It calls none.
func New(endpoints []config.Endpoint) (*Fleet, error) {
	f := &Fleet{}
	for _, e := range endpoints {
		transport, err := e.Transport()
		if err != nil {
			return nil, fmt.Errorf("gateway %s: %w", e.URL, err)
		}
		token := func() (string, error) {
			value, err := e.Token.Read()
			if err != nil {
				return "", fmt.Errorf("%w. Start sluice-gateway with the same data directory, or give both SLUICE_GATEWAY_TOKEN", err)
			}
			return value, nil
		}
		f.gateways = append(f.gateways, &api.Client{URL: e.URL, Token: token, HTTP: &http.Client{Transport: transport}})
	}
	return f, nil
}

// Size is the number of gateways.
func (f *Fleet) Size() int { return len(f.gateways) }

// gather asks all gateways at once. It returns the answers that came, and the errors of the rest.
func gather[T any](f *Fleet, ask func(*api.Client) (T, error)) ([]T, error) {
	answers, errs := make([]T, len(f.gateways)), make([]error, len(f.gateways))
	var wg sync.WaitGroup
	for i, gateway := range f.gateways {
		wg.Go(func() { answers[i], errs[i] = ask(gateway) })
	}
	wg.Wait()
	var came []T
	for i, err := range errs {
		if err == nil {
			came = append(came, answers[i])
		}
	}
	return came, errors.Join(errs...)
}

func (f *Fleet) each(tell func(*api.Client) error) error {
	_, err := gather(f, func(g *api.Client) (struct{}, error) { return struct{}{}, tell(g) })
	return err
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

// CheckSeries reports each gateway that lacks one of a service's series that dashboards and alerts rely on.
func (f *Fleet) CheckSeries(ctx context.Context, service string) error {
	return f.each(func(g *api.Client) error {
		exposition, err := g.Metrics(ctx, service)
		if err != nil {
			return err
		}
		for _, series := range []string{"stella_router_requests_total", "stella_router_request_duration_seconds", "stella_router_routing_weight"} {
			if !strings.Contains(exposition, series) {
				return fmt.Errorf("gateway %s does not export %s; check that the URL is its admin listener", g.URL, series)
			}
		}
		return nil
	})
}
