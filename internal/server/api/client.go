package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	gateway "sluice/internal/gateway/api"
	"sluice/internal/release"
)

// How long sluiced may take, beyond any wait that the call asks for.
const (
	callTimeout  = 30 * time.Second
	checkTimeout = 15 * time.Minute // a dry run pulls the image
)

// ErrUnreachable marks a call that got no answer from sluiced.
var ErrUnreachable = errors.New("sluiced does not answer")

// Client calls sluiced. Wherever it takes a target, that is a release's ID or a service, which
// stands for its running release or, with none, its last.
type Client struct {
	URL   string
	Token string
	// HTTP may be nil.
	HTTP *http.Client
}

type none struct{}

func releasePath(target string) string  { return "/releases/" + url.PathEscape(target) }
func servicePath(service string) string { return "/services/" + url.PathEscape(service) }

// Start begins a release or a rollback, or attaches to an identical one.
func (c *Client) Start(ctx context.Context, req release.Request) (Release, error) {
	return call[Release](ctx, c, http.MethodPost, "/releases", &req, 0)
}

// DryRun runs a request's preflight and changes nothing.
func (c *Client) DryRun(ctx context.Context, req release.Request) ([]release.Finding, error) {
	return call[[]release.Finding](ctx, c, http.MethodPost, "/dry-run", &req, checkTimeout)
}

// Release reads a release and its events past after, once there is one or wait has run out.
func (c *Client) Release(ctx context.Context, target string, after int64, wait time.Duration) (Release, error) {
	query := url.Values{"after": {strconv.FormatInt(after, 10)}, "wait": {wait.String()}}
	return call[Release, none](ctx, c, http.MethodGet, releasePath(target)+"?"+query.Encode(), nil, wait)
}

// Page returns a release's page as one self-contained file.
func (c *Client) Page(ctx context.Context, target string) ([]byte, error) {
	return c.exchange(ctx, http.MethodGet, releasePath(target)+"/page", nil, 0)
}

// Overview returns the page of all services as one self-contained file.
func (c *Client) Overview(ctx context.Context) ([]byte, error) {
	return c.exchange(ctx, http.MethodGet, "/page", nil, 0)
}

// Preview reads the header that reaches a release's canary.
func (c *Client) Preview(ctx context.Context, target string) (Preview, error) {
	return call[Preview, none](ctx, c, http.MethodGet, releasePath(target)+"/preview", nil, 0)
}

// Signal instructs a running release.
func (c *Client) Signal(ctx context.Context, target string, signal release.Signal, command release.Command) (Signalled, error) {
	return call[Signalled](ctx, c, http.MethodPost, releasePath(target)+"/"+string(signal), &command, 0)
}

// History lists releases, newest first. An empty service means all.
func (c *Client) History(ctx context.Context, service string, limit int) ([]release.Release, error) {
	query := url.Values{"service": {service}, "limit": {strconv.Itoa(limit)}}
	return call[[]release.Release, none](ctx, c, http.MethodGet, "/releases?"+query.Encode(), nil, 0)
}

// Services lists the services that the token may see.
func (c *Client) Services(ctx context.Context) ([]Service, error) {
	return call[[]Service, none](ctx, c, http.MethodGet, "/services", nil, 0)
}

// Service reads one service, with its plan and traffic.
func (c *Client) Service(ctx context.Context, name string) (ServiceDetail, error) {
	return call[ServiceDetail, none](ctx, c, http.MethodGet, servicePath(name), nil, 0)
}

// Routes lists the routes that the gateways have learnt for a service, the busiest first.
func (c *Client) Routes(ctx context.Context, service string) ([]gateway.Route, error) {
	return call[[]gateway.Route, none](ctx, c, http.MethodGet, servicePath(service)+"/routes", nil, 0)
}

// Forget removes all that Sluice has of a service.
func (c *Client) Forget(ctx context.Context, service string) (Forgotten, error) {
	return call[Forgotten, none](ctx, c, http.MethodPost, servicePath(service)+"/forget", nil, checkTimeout)
}

// Blocks lists blocked versions, newest first. An empty service means all, and so does a limit of 0.
func (c *Client) Blocks(ctx context.Context, service string, limit int) ([]release.Block, error) {
	query := url.Values{"service": {service}, "limit": {strconv.Itoa(limit)}}
	return call[[]release.Block, none](ctx, c, http.MethodGet, "/blocks?"+query.Encode(), nil, 0)
}

// Block keeps a version from being released.
func (c *Client) Block(ctx context.Context, service string, change BlockChange) (release.Block, error) {
	return call[release.Block](ctx, c, http.MethodPost, servicePath(service)+"/block", &change, 0)
}

// Unblock lifts a version's block.
func (c *Client) Unblock(ctx context.Context, service string, change BlockChange) (BlockChange, error) {
	return call[BlockChange](ctx, c, http.MethodPost, servicePath(service)+"/unblock", &change, 0)
}

// Review reads the gates' record since a moment. An empty service means all.
func (c *Client) Review(ctx context.Context, service string, since time.Time) (Review, error) {
	query := url.Values{"service": {service}, "since": {since.UTC().Format(time.RFC3339)}}
	return call[Review, none](ctx, c, http.MethodGet, "/review?"+query.Encode(), nil, 0)
}

// Doctor checks the installation.
func (c *Client) Doctor(ctx context.Context) ([]release.Finding, error) {
	return call[[]release.Finding, none](ctx, c, http.MethodGet, "/doctor", nil, checkTimeout)
}

// Login asks for a link that signs a browser in with this client's token.
func (c *Client) Login(ctx context.Context) (Login, error) {
	return call[Login, none](ctx, c, http.MethodPost, "/logins", nil, 0)
}

// Temporary reports whether a call that failed with err may succeed later.
func Temporary(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status >= http.StatusInternalServerError
	}
	return errors.Is(err, ErrUnreachable)
}

func call[Reply, Body any](ctx context.Context, c *Client, method, path string, body *Body, wait time.Duration) (reply Reply, err error) {
	var sent []byte
	if body != nil {
		if sent, err = json.Marshal(body); err != nil {
			return reply, err
		}
	}
	received, err := c.exchange(ctx, method, path, sent, wait)
	if err != nil {
		return reply, err
	}
	if err := json.Unmarshal(received, &reply); err != nil {
		return reply, fmt.Errorf("%s does not answer like sluiced; check SLUICE_URL: %w", c.URL, err)
	}
	return reply, nil
}

func (c *Client) exchange(ctx context.Context, method, path string, body []byte, wait time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout+wait)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+Prefix+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.Token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := cmp.Or(c.HTTP, http.DefaultClient).Do(req)
	if err != nil {
		return nil, fmt.Errorf("%w at %s (%w). Start it, or set SLUICE_URL", ErrUnreachable, c.URL, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	received, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: its reply broke off: %w", ErrUnreachable, c.URL, err)
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return received, nil
	}
	refusal := &Error{Status: resp.StatusCode}
	refusal.Message = fmt.Sprintf("%s answered %s; check that SLUICE_URL leads to sluiced", c.URL, resp.Status)
	_ = json.Unmarshal(received, refusal) // a proxy's error page leaves that message in place
	return nil, refusal
}
