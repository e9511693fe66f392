package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// callTimeout is how long a gateway may take, beyond any wait that the call asks for.
const callTimeout = 3 * time.Second

// Client calls one gateway's admin listener.
type Client struct {
	URL string
	// Token is asked on each call, so that a rotated token takes effect at once.
	Token func() (string, error)
	HTTP  *http.Client
}

type none struct{}

func servicePath(service string) string { return "/services/" + url.PathEscape(service) }

func instancePath(service, id string) string {
	return servicePath(service) + "/instances/" + url.PathEscape(id)
}

// PutService creates or changes a service, and keeps its instances.
func (c *Client) PutService(ctx context.Context, name string, s Service) error {
	_, err := call[none](ctx, c, http.MethodPut, servicePath(name), &s, 0)
	return err
}

// Service reads a service and its instances.
func (c *Client) Service(ctx context.Context, name string) (ServiceStatus, error) {
	return call[ServiceStatus, none](ctx, c, http.MethodGet, servicePath(name), nil, 0)
}

// Services reads every service that the token may see.
func (c *Client) Services(ctx context.Context) ([]ServiceStatus, error) {
	return call[[]ServiceStatus, none](ctx, c, http.MethodGet, "/services", nil, 0)
}

// DeleteService removes a service with its instances, weights and guard.
func (c *Client) DeleteService(ctx context.Context, name string) error {
	_, err := call[none, none](ctx, c, http.MethodDelete, servicePath(name), nil, 0)
	return err
}

// Rename is the body of POST /services/{service}/rename.
type Rename struct {
	To string `json:"to"`
}

// RenameService gives a service another name, with no gap in its traffic.
func (c *Client) RenameService(ctx context.Context, from, to string) error {
	_, err := call[none](ctx, c, http.MethodPost, servicePath(from)+"/rename", &Rename{to}, 0)
	return err
}

// PutInstance registers an instance.
func (c *Client) PutInstance(ctx context.Context, service, id string, in Instance) error {
	_, err := call[none](ctx, c, http.MethodPut, instancePath(service, id), &in, 0)
	return err
}

// DeleteInstance removes an instance. Its open requests run on.
func (c *Client) DeleteInstance(ctx context.Context, service, id string) error {
	_, err := call[none, none](ctx, c, http.MethodDelete, instancePath(service, id), nil, 0)
	return err
}

// Drain stops new requests to an instance and waits for the open ones.
func (c *Client) Drain(ctx context.Context, service, id string, timeout time.Duration) (Drained, error) {
	path := instancePath(service, id) + "/drain?timeout=" + url.QueryEscape(timeout.String())
	return call[Drained, none](ctx, c, http.MethodPost, path, nil, timeout)
}

// Undrain lets a drained instance have requests again.
func (c *Client) Undrain(ctx context.Context, service, id string) error {
	_, err := call[none, none](ctx, c, http.MethodDelete, instancePath(service, id)+"/drain", nil, 0)
	return err
}

// Explain says why a request would or would not reach each instance.
func (c *Client) Explain(ctx context.Context, q Question) (Explanation, error) {
	return call[Explanation](ctx, c, http.MethodPost, "/routing/explain", &q, 0)
}

// SetWeights applies overrides atomically.
func (c *Client) SetWeights(ctx context.Context, weights []Weight) error {
	_, err := call[none](ctx, c, http.MethodPost, "/routing/weights", &weights, 0)
	return err
}

// DeleteWeights removes overrides atomically.
func (c *Client) DeleteWeights(ctx context.Context, weights []Weight) error {
	_, err := call[none](ctx, c, http.MethodDelete, "/routing/weights", &weights, 0)
	return err
}

// Weights reads a service's effective weights.
func (c *Client) Weights(ctx context.Context, service string) (Weights, error) {
	return call[Weights, none](ctx, c, http.MethodGet, "/routing/weights?service="+url.QueryEscape(service), nil, 0)
}

// Arm starts or updates a service's guard.
func (c *Client) Arm(ctx context.Context, service string, g Guard) (GuardStatus, error) {
	return call[GuardStatus](ctx, c, http.MethodPut, servicePath(service)+"/guard", &g, 0)
}

// Guard reads the guard, once its revision passes after or wait has run out.
func (c *Client) Guard(ctx context.Context, service string, after int64, wait time.Duration) (GuardStatus, error) {
	path := fmt.Sprintf("%s/guard?after=%d&wait=%s", servicePath(service), after, url.QueryEscape(wait.String()))
	return call[GuardStatus, none](ctx, c, http.MethodGet, path, nil, wait)
}

// Trip stops the canary. The first trip's cause is the one kept.
func (c *Client) Trip(ctx context.Context, service string, t Trip) (GuardStatus, error) {
	return call[GuardStatus](ctx, c, http.MethodPost, servicePath(service)+"/guard/trip", &t, 0)
}

// Renew extends the lease. A guard that has lapsed, tripped or committed just reports its state.
func (c *Client) Renew(ctx context.Context, service string, epoch int64) (GuardStatus, error) {
	return c.guardVerb(ctx, service, "renew", epoch)
}

// Resume lifts the suspension of a gate whose action is pause.
func (c *Client) Resume(ctx context.Context, service string, r Resume) (GuardStatus, error) {
	return call[GuardStatus](ctx, c, http.MethodPost, servicePath(service)+"/guard/resume", &r, 0)
}

// Commit ends the guard's watch in the canary's favour.
func (c *Client) Commit(ctx context.Context, service string, epoch int64) (GuardStatus, error) {
	return c.guardVerb(ctx, service, "commit", epoch)
}

func (c *Client) guardVerb(ctx context.Context, service, verb string, epoch int64) (GuardStatus, error) {
	return call[GuardStatus](ctx, c, http.MethodPost, servicePath(service)+"/guard/"+verb, &Epoch{epoch}, 0)
}

// Metrics returns the gateway's Prometheus exposition for a service, or for all if it is "".
func (c *Client) Metrics(ctx context.Context, service string) (string, error) {
	body, err := c.exchange(ctx, http.MethodGet, "/metrics?service="+url.QueryEscape(service), nil, 0)
	return string(body), err
}

func call[Reply, Body any](ctx context.Context, c *Client, method, path string, body *Body, wait time.Duration) (reply Reply, err error) {
	var sent []byte
	if body != nil {
		if sent, err = json.Marshal(body); err != nil {
			return reply, err
		}
	}
	received, err := c.exchange(ctx, method, Prefix+path, sent, wait)
	if err != nil || len(received) == 0 {
		return reply, err
	}
	if err := json.Unmarshal(received, &reply); err != nil {
		return reply, fmt.Errorf("%s does not answer like a gateway's admin listener: %w", c.URL, err)
	}
	return reply, nil
}

func (c *Client) exchange(ctx context.Context, method, path string, body []byte, wait time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout+wait)
	defer cancel()
	token, err := c.Token()
	if err != nil {
		return nil, fmt.Errorf("token for gateway %s: %w", c.URL, err)
	}
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return nil, fmt.Errorf("gateway %s does not answer (is sluice-gateway running?): %w", c.URL, err)
	}
	defer resp.Body.Close()
	received, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("reading the reply of gateway %s: %w", c.URL, err)
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return received, nil
	}
	refusal := &Error{Status: resp.StatusCode, Message: resp.Status}
	_ = json.Unmarshal(received, refusal) // a proxy's error page leaves the status line as the message
	return nil, fmt.Errorf("gateway %s: %w", c.URL, refusal)
}
