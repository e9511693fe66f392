// Package embedded runs a real Temporal server and its UI inside sluiced, on one SQLite file.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"

	"go.temporal.io/sdk/client"
	"go.temporal.io/server/common/authorization"
	serverconfig "go.temporal.io/server/common/config"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	server "go.temporal.io/server/temporal"

	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/plain"
)

// File is the database's name in the data directory.
const File = "temporal.db"

// Options sets up the server.
type Options struct {
	DataDir string
	// Config gives the frontend's address, where port 0 picks a free one, and its certificate.
	Config config.Temporal
	// Tokens are the credentials that the frontend accepts.
	Tokens *auth.Store
}

// Server is a running Temporal server.
type Server struct {
	server    server.Server
	path      string
	addresses addresses
	certs     *certificates
	access    *access
	logger    *logger
	ui        http.Handler
}

// Start opens or creates the database and runs the server on it.
func Start(ctx context.Context, options Options) (*Server, error) {
	s := &Server{path: filepath.Join(options.DataDir, File), access: newAccess(options.Tokens), logger: &logger{}}
	var err error
	if s.addresses, err = chooseAddresses(ctx, options.Config.Listen); err != nil {
		return nil, err
	}
	if s.certs, err = newCertificates(options.Config.TLS); err != nil {
		return nil, err
	}
	if err := prepareDatabase(ctx, s.path); err != nil {
		return nil, err
	}
	s.server, err = server.NewServer(
		server.WithConfig(staticConfig(s.path, s.addresses)),
		server.ForServices(s.addresses.services()),
		server.WithStaticHosts(s.addresses.hosts()),
		server.WithDynamicConfigClient(dynamicConfig()),
		server.WithLogger(s.logger),
		server.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		server.WithTLSConfigFactory(s.certs),
		server.WithAuthorizer(s.access),
		server.WithClaimMapper(func(*serverconfig.Config) authorization.ClaimMapper { return s.access }),
		server.WithChainedFrontendGrpcInterceptors(stampActor),
	)
	if err == nil {
		err = s.server.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("the embedded Temporal server cannot start on %s: %s. If the file is damaged: %s",
			s.path, rootCause(err), damageAdvice)
	}
	// The UI dials at once, and would back off from a frontend that is not up yet.
	if s.ui, err = newUI(s.Address(), options.Config.TLS); err != nil {
		return nil, errors.Join(fmt.Errorf("setting up the Temporal UI: %w", err), s.Stop())
	}
	s.logger.running.Store(true)
	return s, nil
}

// rootCause leaves out the chain of constructors that led to an error, which fills a page.
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return plain.Clip(plain.Line(err.Error()), 200)
}

// Address is where clients with a token reach the frontend from this host.
func (s *Server) Address() string {
	address := *s.addresses[primitives.FrontendService]
	if address.IP.IsUnspecified() {
		address.IP = loopback
	}
	return address.String()
}

// ClientOptions lets sluiced in with every right. Its credential is a certificate that exists only
// in this process's memory.
func (s *Server) ClientOptions() client.Options {
	return client.Options{
		HostPort:          s.addresses[primitives.InternalFrontendService].String(),
		Namespace:         client.DefaultNamespace,
		ConnectionOptions: client.ConnectionOptions{TLS: s.certs.internal.Clone()},
	}
}

// ServeUI answers one request below api.TemporalUIPath with the rights of a principal, whom the
// caller has authenticated. The UI has no port of its own.
func (s *Server) ServeUI(w http.ResponseWriter, r *http.Request, as auth.Principal) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", s.access.delegate(as))
	s.ui.ServeHTTP(w, r)
}

// Stop shuts the server down and leaves the whole state in the one file. Stop the workers first.
func (s *Server) Stop() error {
	s.logger.running.Store(false)
	return errors.Join(s.server.Stop(), checkpoint(context.Background(), s.path))
}

var loopback = net.IPv4(127, 0, 0, 1)
