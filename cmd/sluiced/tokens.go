package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"sluice/internal/auth"
	"sluice/internal/config"
)

func loadTokens(store *auth.Store, cfg *config.Config) error {
	root, err := auth.Root(cfg.AdminToken())
	if err != nil {
		return err
	}
	for _, token := range cfg.Tokens {
		if token.Secret.File != "" {
			if err := auth.Generate(token.Secret.File); err != nil {
				return fmt.Errorf("token %q: %w", token.Name, err)
			}
		}
	}
	return store.Replace(append([]auth.Token{root}, cfg.Tokens...))
}

func reloadTokens(ctx context.Context, s *settings, store *auth.Store) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
		}
		cfg, err := s.load()
		if err == nil {
			err = loadTokens(store, cfg)
		}
		if err != nil {
			slog.Error("the tokens were not reloaded", "error", err)
		} else {
			slog.Info("reloaded the tokens")
		}
	}
}
