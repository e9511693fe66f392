package main

import (
	"context"
	"log/slog"
	"os"

	"sluice/internal/auth"
	"sluice/internal/rollout"
)

// reloader applies the configuration file again on each SIGHUP.
type reloader struct {
	rollout.Systems
	settings *settings
	tokens   *auth.Store
	// listen is api.listen as it was given, before any port 0 became a real one.
	listen        string
	stopReporting func()
}

func (r *reloader) run(ctx context.Context, hangups <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
		}
		if err := r.reload(ctx); err != nil {
			slog.Error("the configuration was not reloaded, and nothing has changed", "error", err)
		}
	}
}

// reload checks everything that can be wrong with the file before it changes anything.
func (r *reloader) reload(ctx context.Context) error {
	file, err := r.settings.load()
	if err != nil {
		return err
	}
	running := r.Roster.Config()
	if file.API.Listen == r.listen {
		file.API.Listen = running.API.Listen
	}
	cfg, unapplied, err := running.Reloaded(file)
	if err != nil {
		return err
	}
	sinks, err := openSinks(cfg, r.Ledger)
	if err != nil {
		return err
	}
	if err := loadTokens(&auth.Store{}, cfg); err != nil {
		return err
	}

	if err := r.Roster.Reload(ctx, cfg); err != nil {
		return err
	}
	r.stopReporting()
	r.stopReporting = report(ctx, r.Ledger, sinks)
	if err := loadTokens(r.tokens, cfg); err != nil {
		slog.Error("the tokens were not reloaded", "error", err)
	}
	slog.Info("reloaded the tokens and settings", "services", len(cfg.Services))
	if len(unapplied) > 0 {
		slog.Warn("some changes take effect only at a restart", "keys", unapplied)
	}
	return nil
}
