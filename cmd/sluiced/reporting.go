package main

import (
	"fmt"
	"maps"
	"slices"

	"sluice/internal/config"
	"sluice/internal/github"
	"sluice/internal/ledger"
	"sluice/internal/notify"
	"sluice/internal/outbox"
)

// openSinks sets up GitHub and the notifiers, and has the ledger queue its events for them.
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
	l.Sinks = slices.Sorted(maps.Keys(sinks))
	return sinks, nil
}
