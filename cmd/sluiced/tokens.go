package main

import (
	"fmt"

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
