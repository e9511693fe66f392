// Package fleet drives all of the gateways as one.
package fleet

import (
	"errors"
	"fmt"
	"net/http"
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
