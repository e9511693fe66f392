package api

import (
	"context"
	"net/http"

	"sluice/internal/gate"
)

// Route is one row of the reply to GET /services/{service}/routes, which has the busiest first.
type Route struct {
	Name string `json:"name"`
	// Requests counts those since the route was learnt, in a release or not.
	Requests int64 `json:"requests"`
	RouteTraffic
}

// RouteTraffic is what a route has served under the service's latest guard.
type RouteTraffic struct {
	// Canary and Baseline count requests and failures.
	Canary   gate.Counts `json:"canary,omitzero"`
	Baseline gate.Counts `json:"baseline,omitzero"`
	// CanarySlow and BaselineSlow count the requests that were timed, and those far slower than is usual on the route.
	CanarySlow   gate.Counts `json:"canarySlow,omitzero"`
	BaselineSlow gate.Counts `json:"baselineSlow,omitzero"`
	// Declared is set if the release means to change the route.
	Declared bool `json:"declared,omitempty"`
}

// RouteEvidence is one gateway's part of the evidence on one sort of bad event on a route.
type RouteEvidence struct {
	Gate     string      `json:"gate"`
	Route    string      `json:"route"`
	What     string      `json:"what"`
	Canary   gate.Counts `json:"canary"`
	Baseline gate.Counts `json:"baseline"`
	gate.Contribution
}

// Routes returns the routes that the gateway has learnt for a service.
func (c *Client) Routes(ctx context.Context, service string) ([]Route, error) {
	return call[[]Route, none](ctx, c, http.MethodGet, servicePath(service)+"/routes", nil, 0)
}
