package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Condition is the reply to GET /condition: what the gateway has noticed about itself.
type Condition struct {
	// Run differs each time that the gateway starts. Revision does too, and when an instance becomes unconfirmed.
	Run      string `json:"run"`
	Revision string `json:"revision"`
	// Unconfirmed names the services with an instance that waits to be registered again.
	Unconfirmed []string `json:"unconfirmed,omitempty"`
	// Unfollowed names the services with a borrowed address that the gateway cannot follow by itself.
	Unfollowed []string `json:"unfollowed,omitempty"`
	// Damaged lists the files of state that were set aside, and Lost is set if the other copy could not make up for them.
	Damaged []string `json:"damaged,omitempty"`
	Lost    bool     `json:"lost,omitempty"`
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
	return c.AwaitCondition(ctx, "", 0)
}

// AwaitCondition is Condition, once the revision differs from after or wait has run out.
func (c *Client) AwaitCondition(ctx context.Context, after string, wait time.Duration) (Condition, error) {
	query := url.Values{"after": {after}, "wait": {wait.String()}}
	return call[Condition, none](ctx, c, http.MethodGet, "/condition?"+query.Encode(), nil, wait)
}
