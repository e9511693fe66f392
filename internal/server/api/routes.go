package api

import (
	"context"
	"net/http"

	gateway "sluice/internal/gateway/api"
)

// Routes lists the routes that the gateways have learnt for a service, the busiest first.
func (c *Client) Routes(ctx context.Context, service string) ([]gateway.Route, error) {
	return call[[]gateway.Route, none](ctx, c, http.MethodGet, servicePath(service)+"/routes", nil, 0)
}
