package api

import (
	"context"
	"net/http"
	"time"
)

// Condition is the reply to GET /condition: what the gateway has noticed about itself.
type Condition struct {
	// UntrustedPeers are those that sent the most forwarding headers which were dropped, the most first.
	UntrustedPeers []UntrustedPeer `json:"untrustedPeers,omitempty"`
}

// UntrustedPeer is an address outside trusted_proxies that sends forwarding headers.
type UntrustedPeer struct {
	Address  string    `json:"address"`
	Requests int64     `json:"requests"`
	Last     time.Time `json:"last"`
}

// Condition reads what the gateway has noticed about itself.
func (c *Client) Condition(ctx context.Context) (Condition, error) {
	return call[Condition, none](ctx, c, http.MethodGet, "/condition", nil, 0)
}
