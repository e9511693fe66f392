// Package promql evaluates the owner's own gates against a Prometheus server.
package promql

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"sluice/internal/gate"
)

const (
	queryTimeout = 5 * time.Second
	// maxSeries bounds the State, which remembers each counter.
	maxSeries = 500
)

// Client asks one Prometheus server, or anything with its query API.
type Client struct {
	api v1.API
	// shown is the address without any password.
	shown string
}

// New returns a client. The round tripper carries any authentication and TLS settings, and may be nil.
func New(address string, rt http.RoundTripper) (*Client, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("prometheus.url is not an HTTP address: write it like http://prometheus:9090")
	}
	client, err := api.NewClient(api.Config{Address: address, RoundTripper: rt})
	if err != nil {
		return nil, fmt.Errorf("prometheus at %s: %w", parsed.Redacted(), err)
	}
	return &Client{v1.NewAPI(client), parsed.Redacted()}, nil
}

// Subject is the release that a gate judges.
type Subject struct {
	Service, Baseline, Canary string
	PlannedBake               time.Duration
}

// A question is one expression, asked about one arm.
type question struct {
	expr   string
	canary bool
}

func questions(q gate.Query) []question {
	switch {
	case q.Compares():
		return []question{{q.Bad, true}, {q.Total, true}, {q.Bad, false}, {q.Total, false}}
	case q.Count != "":
		return []question{{q.Query, true}, {q.Count, true}}
	}
	return []question{{q.Query, true}}
}

// Try runs a gate's queries once. An empty result is no error, since the canary has yet to start.
func (c *Client) Try(ctx context.Context, q gate.Query, s Subject) error {
	if err := q.Validate(); err != nil {
		return err
	}
	if _, err := c.ask(ctx, q, s, time.Now()); err != nil {
		return fmt.Errorf("gate %s: %w", q.Name, err)
	}
	return nil
}

// ask returns one answer for each of the gate's questions, all for the same moment.
func (c *Client) ask(ctx context.Context, q gate.Query, s Subject, now time.Time) ([]model.Vector, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var answers []model.Vector
	for _, question := range questions(q) {
		expr, err := gate.Expand(question.expr, gate.Names{Service: s.Service, Baseline: s.Baseline, Canary: s.Canary}, question.canary)
		if err != nil {
			return nil, err
		}
		answer, err := c.query(ctx, expr, now)
		if err != nil {
			return nil, err
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

func (c *Client) query(ctx context.Context, expr string, now time.Time) (model.Vector, error) {
	value, _, _, err := c.api.Query(ctx, expr, now)
	if refusal, ok := errors.AsType[*v1.Error](err); ok && (refusal.Type == v1.ErrBadData || refusal.Type == v1.ErrExec) {
		return nil, fmt.Errorf("prometheus refuses %q: %s", expr, refusal.Msg)
	}
	if err != nil {
		return nil, fmt.Errorf("prometheus at %s is unreachable (check prometheus.url and its credentials): %w", c.shown, err)
	}
	switch value := value.(type) {
	case *model.Scalar:
		return model.Vector{{Value: value.Value}}, nil
	case model.Vector:
		if len(value) > maxSeries {
			return nil, fmt.Errorf("%q gives %d series, over the limit of %d: narrow it, or sum by (instance)", expr, len(value), maxSeries)
		}
		return value, nil
	}
	return nil, fmt.Errorf("%q gives a range, and a gate needs one value for each series: remove the [duration]", expr)
}
