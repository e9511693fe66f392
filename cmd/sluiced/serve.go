package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"sluice/activities"
	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/fleet"
	"sluice/internal/outside/promql"
	"sluice/internal/outside/temporal"
	"sluice/internal/outside/temporal/embedded"
	"sluice/internal/preflight"
	"sluice/internal/roster"
	"sluice/internal/server"
	"sluice/internal/upkeep"
)

func serve(ctx context.Context, s *settings) error {
	cfg, err := s.load()
	if err != nil {
		return err
	}
	// Until it is caught, SIGHUP ends the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	reloads := &reloader{settings: s, listen: cfg.API.Listen}
	listener, err := listen(ctx, cfg)
	if err != nil {
		return err
	}
	defer listener.Close()
	lock, err := lockDataDir(cfg.DataDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	tokens := &auth.Store{}
	if err := loadTokens(tokens, cfg); err != nil {
		return err
	}
	a, err := connect(ctx, cfg)
	if err != nil {
		return err
	}
	defer a.Ledger.Close()
	sinks, err := openSinks(cfg, a.Ledger)
	if err != nil {
		return err
	}
	reloads.Systems, reloads.tokens, reloads.stopReporting = a.Systems, tokens, report(ctx, a.Ledger, sinks)
	defer func() { reloads.stopReporting() }()
	options := server.Options{
		Config: a.Roster.Config, Forget: a.Forget, BlocksChanged: a.Roster.Wake, Tokens: tokens, Ledger: a.Ledger,
		Fleet: a.Fleet,
	}

	clientOptions, external, err := temporal.External(cfg.Temporal)
	if err != nil {
		return err
	}
	if !external {
		own, err := embedded.Start(ctx, embedded.Options{DataDir: cfg.DataDir, Config: cfg.Temporal, Tokens: tokens})
		if err != nil {
			return err
		}
		defer func() { _ = own.Stop() }() // its state is on disk either way
		clientOptions, options.TemporalUI = own.ClientOptions(), own.ServeUI
	}
	if a.Temporal, err = temporal.Dial(ctx, clientOptions); err != nil {
		return err
	}
	defer a.Temporal.Close()
	options.Temporal = a.Temporal
	if external {
		if err := a.Temporal.RegisterSearchAttributes(ctx); err != nil {
			return err
		}
	}
	a.Checker.Systems, a.Checker.Temporal = a.Systems, a.Temporal
	options.Checker, options.CanaryLog = a.Checker, a.Roster.CanaryLog
	worker, err := startWorker(ctx, a, workerIdentity(cfg.DataDir, external))
	if err != nil {
		return err
	}
	defer worker.Stop()

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { a.Roster.Keep(ctx) })
	background.Go(func() { a.KeepPins(ctx) })
	background.Go(func() { upkeep.Reconcile(ctx, a.Ledger, a.Temporal) })
	probation := &upkeep.Probation{Ledger: a.Ledger, Roster: a.Roster, Fleet: a.Fleet, Temporal: a.Temporal}
	background.Go(func() { probation.Run(ctx) })
	background.Go(func() { upkeep.Expire(ctx, a.Ledger, a.Roster.Config) })
	background.Go(func() { reloads.run(ctx, hangups) })
	withdraw, err := cfg.LeaveContact(s.path)
	defer withdraw()
	if err != nil {
		return err
	}
	return serveAPI(ctx, cfg, listener, server.New(options))
}

// connect opens the ledger, and makes a client for each outside system but Temporal.
func connect(ctx context.Context, cfg *config.Config) (a *activities.Activities, err error) {
	a = &activities.Activities{Checker: &preflight.Checker{}}
	if a.Fleet, err = fleet.New(cfg.GatewayEndpoints()); err != nil {
		return nil, err
	}
	if cfg.Prometheus.URL != "" {
		transport, err := cfg.Prometheus.Transport()
		if err != nil {
			return nil, fmt.Errorf("prometheus: %w", err)
		}
		if a.Checker.Prometheus, err = promql.New(cfg.Prometheus.URL, transport); err != nil {
			return nil, err
		}
	}
	if a.Ledger, err = openLedger(ctx, cfg); err != nil {
		return nil, err
	}
	a.Roster, err = roster.New(ctx, cfg, a.Ledger, a.Fleet)
	return a, err
}

// listen binds the API's address before anything is written, so that a busy port changes nothing.
func listen(ctx context.Context, cfg *config.Config) (net.Listener, error) {
	secure, err := cfg.API.TLS.Config()
	if err != nil {
		return nil, fmt.Errorf("api.tls: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.API.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w. Stop what uses the address, or choose another with api.listen or --listen", err)
	}
	cfg.API.Listen = listener.Addr().String() // port 0 has become a real one
	if secure != nil {
		return tls.NewListener(listener, secure), nil
	}
	return listener, nil
}

func serveAPI(ctx context.Context, cfg *config.Config, listener net.Listener, handler http.Handler) error {
	api := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	defer context.AfterFunc(ctx, func() { _ = api.Close() })() // clients retry, and long polls would outlast any grace
	slog.Info("sluiced is ready", "url", cfg.PublicURL(), "services", len(cfg.Services), "data", cfg.DataDir)
	if err := api.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}
