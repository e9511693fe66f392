// Package server is sluiced's HTTP API and its release pages. It keeps no state of its own, so any
// replica can answer any call.
package server

import (
	"context"
	"net/http"
	"net/url"

	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/fleet"
	"sluice/internal/ledger"
	"sluice/internal/release"
)

// Workflows starts and signals releases. *temporal.Client is one.
type Workflows interface {
	Start(ctx context.Context, req release.Request) (runID string, attached bool, err error)
	Signal(ctx context.Context, workflowID, runID string, signal release.Signal, command release.Command) error
}

// Checker looks at Docker and the gateways, and changes nothing.
type Checker interface {
	DryRun(ctx context.Context, req release.Request) ([]release.Finding, error)
	Doctor(ctx context.Context) []release.Finding
}

// Options holds the server's parts.
type Options struct {
	// Config returns the settings in force.
	Config func() *config.Config
	// BlocksChanged is told of each block and unblock, which the gateways must hear of.
	BlocksChanged func(service string)
	// Forget removes all that Sluice has of a service, and returns what its owner should know.
	Forget   func(ctx context.Context, service string) ([]string, error)
	Tokens   *auth.Store
	Ledger   *ledger.Ledger
	Fleet    *fleet.Fleet
	Temporal Workflows
	Checker  Checker
	// CanaryLog reads the last lines of a running release's canary.
	CanaryLog func(ctx context.Context, service, release string) (string, error)
	// TemporalUI serves the embedded server's UI. It is nil with an external cluster.
	TemporalUI func(http.ResponseWriter, *http.Request, auth.Principal)
}

type server struct {
	Options
	mux     *http.ServeMux
	metrics *metrics
}

// New returns the handler for sluiced's listener.
func New(options Options) http.Handler {
	s := &server{Options: options, mux: http.NewServeMux()}
	s.metrics = newMetrics(s)

	handle(s, "POST /releases", auth.Start, s.start)
	handle(s, "POST /dry-run", auth.Start, s.dryRun)
	handle(s, "GET /releases", auth.Read, s.history)
	handle(s, "GET /releases/{target}", auth.Read, s.readRelease)
	handle(s, "GET /releases/{target}/page", auth.Read, s.savedReleasePage)
	handle(s, "GET /releases/{target}/preview", auth.Operate, s.preview)
	handle(s, "POST /releases/{target}/{signal}", auth.Operate, s.signal)
	handle(s, "GET /services", auth.Read, s.services)
	handle(s, "GET /services/{service}", auth.Read, s.service)
	handle(s, "GET /services/{service}/routes", auth.Read, s.routes)
	handle(s, "POST /services/{service}/forget", auth.Operate, s.forget)
	handle(s, "POST /services/{service}/block", auth.Operate, s.block)
	handle(s, "POST /services/{service}/unblock", auth.Operate, s.unblock)
	handle(s, "GET /blocks", auth.Read, s.blocks)
	handle(s, "GET /review", auth.Read, s.review)
	handle(s, "GET /doctor", auth.Read, s.doctor)
	handle(s, "GET /page", auth.Read, s.savedOverview)
	handle(s, "POST /logins", auth.Read, s.newLogin)
	handle(s, "POST /alerts", auth.Alerts, s.alerts)

	s.addPages()

	s.mux.Handle("GET /metrics", s.metrics.handler)
	s.mux.HandleFunc("GET /healthz", s.health)
	// The login cookie would otherwise let another site's page act through the pages or the Temporal UI.
	protection := http.NewCrossOriginProtection()
	// Behind a proxy that rewrites Host, only api.url tells which origin is our own.
	if own, err := url.Parse(s.Config().API.URL); err == nil && own.Host != "" {
		_ = protection.AddTrustedOrigin(own.Scheme + "://" + own.Host) // validated on load
	}
	return protection.Handler(harden(s.mux))
}

func harden(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		next.ServeHTTP(w, r)
	})
}

// health leaves Temporal out: a replica that has lost it can still stop a canary.
func (s *server) health(w http.ResponseWriter, r *http.Request) {
	if s.Ledger.Ping(r.Context()) != nil {
		http.Error(w, "the ledger does not answer", http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n"))
}
