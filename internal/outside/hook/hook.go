// Package hook runs the owner's smoke tests, load generators and checks.
package hook

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sluice/internal/config"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
)

// quotedBytes is how many bytes of a hook's output go into its rejection.
const quotedBytes = 400

// Subject is what a hook is told. A url hook gets it as JSON.
type Subject struct {
	Point    release.Point `json:"point"`
	Release  string        `json:"release"`
	Service  string        `json:"service"`
	Baseline string        `json:"baseline"`
	Canary   string        `json:"canary"`
	// URLs lead straight to each canary instance.
	URLs []string `json:"canaryUrls"`
	// Preview, sent to a gateway as X-Sluice-Preview, reaches the canary at any weight.
	Preview string `json:"preview"`
	// Routing tells a path hook which Host the app accepts.
	Routing api.Service `json:"-"`
}

// Rejection is a hook's verdict against the canary. Any other error means that it gave none.
type Rejection struct{ why string }

func (r *Rejection) Error() string { return r.why }

func (s Subject) reject(verdict string, output []byte) error {
	text := strings.ReplaceAll(string(output), s.Preview, "[preview]")
	text = strings.TrimSpace(strings.ToValidUTF8(text[max(0, len(text)-quotedBytes):], ""))
	return &Rejection{strings.TrimSuffix(verdict+": "+text, ": ")}
}

// Run runs a hook. Load runs until ctx ends, unless it has a timeout; a check gets a minute.
func Run(ctx context.Context, h config.Hook, s Subject) error {
	if len(s.URLs) == 0 {
		return errors.New("no canary instance is running")
	}
	limit := h.Timeout.Or(time.Minute)
	if s.Point != release.Load || h.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	run := command
	if h.Path != "" {
		run = fetch
	} else if h.URL != "" {
		run = post
	}
	err := run(ctx, h, s)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return s.reject(fmt.Sprintf("it did not finish in %s", limit), nil)
	}
	return err
}
