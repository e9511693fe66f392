package api

import (
	"context"
	"net/http"
)

// Forgotten is the reply to forgetting a service.
type Forgotten struct {
	Service string `json:"service"`
	// Notes say what the owner must see to.
	Notes []string `json:"notes,omitempty"`
}

// Forget removes all that Sluice has of a service.
func (c *Client) Forget(ctx context.Context, service string) (Forgotten, error) {
	return call[Forgotten, none](ctx, c, http.MethodPost, servicePath(service)+"/forget", nil, checkTimeout)
}
