package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"sluice/internal/config"
	"sluice/internal/ledger"
)

func ledgerFile(cfg *config.Config) string { return filepath.Join(cfg.DataDir, "ledger.db") }

func openLedger(ctx context.Context, cfg *config.Config) (*ledger.Ledger, error) {
	if cfg.Ledger.Postgres.IsZero() {
		return openLedgerFile(ctx, cfg)
	}
	connection, err := cfg.Ledger.Postgres.Read()
	if err != nil {
		return nil, fmt.Errorf("ledger.postgres: %w", err)
	}
	return ledger.OpenPostgres(ctx, connection)
}

// lockDataDir keeps a second sluiced out until the lock is closed or the process ends.
func lockDataDir(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w. Choose another data_dir", err)
	}
	lock := flock.New(filepath.Join(dir, "sluiced.lock"))
	if locked, err := lock.TryLock(); err != nil || !locked {
		return nil, errors.Join(err, fmt.Errorf("another sluiced is using %s. Stop it, or give this one its own data_dir", dir))
	}
	return lock, nil
}

func moveLedgerCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:   "move-ledger",
		Short: "Copy the SQLite ledger, whole, into the empty database that ledger.postgres names",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.load()
			if err != nil {
				return err
			}
			copied, err := moveLedger(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Copied %d rows. %s is unchanged, and no longer used.\n", copied, ledgerFile(cfg))
			return err
		},
	}
}

func moveLedger(ctx context.Context, cfg *config.Config) (int64, error) {
	if cfg.Ledger.Postgres.IsZero() {
		return 0, errors.New("set ledger.postgres to the database that the ledger should move to")
	}
	if _, err := os.Stat(ledgerFile(cfg)); err != nil {
		return 0, fmt.Errorf("there is no SQLite ledger to move: %w", err)
	}
	lock, err := lockDataDir(cfg.DataDir)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	from, err := ledger.OpenSQLite(ctx, ledgerFile(cfg))
	if err != nil {
		return 0, err
	}
	defer from.Close()
	to, err := openLedger(ctx, cfg)
	if err != nil {
		return 0, err
	}
	defer to.Close()
	return from.CopyTo(ctx, to)
}
