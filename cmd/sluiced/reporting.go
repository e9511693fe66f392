package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"sluice/internal/config"
	"sluice/internal/ledger"
	"sluice/internal/ledger/outbox"
	"sluice/internal/outside/github"
	"sluice/internal/outside/notify"
)

// openSinks sets up GitHub and the notifiers. It sends nothing.
func openSinks(cfg *config.Config, l *ledger.Ledger) (sinks map[string]outbox.Sink, err error) {
	sinks = map[string]outbox.Sink{}
	if cfg.Reporting.GitHub.Enabled() {
		if sinks[github.Sink], err = github.New(cfg, l); err != nil {
			return nil, err
		}
	}
	for name, settings := range cfg.Reporting.Notifiers {
		key := "notify." + name
		if sinks[key], err = notify.New(settings, cfg.PublicURL()); err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	return sinks, nil
}

// report has the ledger queue its events for some sinks, and delivers them until stop is called.
func report(ctx context.Context, l *ledger.Ledger, sinks map[string]outbox.Sink) (stop func()) {
	l.SetSinks(slices.Sorted(maps.Keys(sinks))...)
	ctx, cancel := context.WithCancel(ctx)
	var delivering sync.WaitGroup
	delivering.Go(func() { outbox.Run(ctx, l, sinks) })
	return func() {
		cancel()
		delivering.Wait()
	}
}
