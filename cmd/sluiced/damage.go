package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"sluice/internal/config"
	"sluice/internal/ledger"
	"sluice/internal/outside/sqlitefile"
	"sluice/internal/outside/temporal/embedded"
)

const ledgerAdvice = "Restore it from a backup, or move it away to start without blocks and history. Traffic is not affected"

// openLedgerFile refuses a damaged ledger, which could have forgotten a block.
func openLedgerFile(ctx context.Context, cfg *config.Config) (*ledger.Ledger, error) {
	if err := checkLedgerFile(ctx, cfg); err != nil {
		return nil, err
	}
	l, err := ledger.OpenSQLite(ctx, ledgerFile(cfg))
	if err != nil {
		return nil, err
	}
	intact, err := l.SchemaIntact(ctx)
	if err == nil && !intact {
		err = fmt.Errorf("%s %w: a column is missing. %s", ledgerFile(cfg), sqlitefile.ErrDamaged, ledgerAdvice)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// checkLedgerFile also announces a ledger that has gone.
func checkLedgerFile(ctx context.Context, cfg *config.Config) error {
	path := ledgerFile(cfg)
	info, err := os.Stat(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && usedBefore(cfg):
		slog.Warn("the ledger has gone from a data directory that was in use, so versions that were blocked no longer are", "file", path)
		return os.WriteFile(cfg.LedgerLostFile(), nil, 0o600)
	case missing, err == nil && info.Size() == 0 && !usedBefore(cfg): // the first start was cut short
		return nil
	}
	err = sqlitefile.Check(ctx, path)
	if errors.Is(err, sqlitefile.ErrDamaged) {
		return fmt.Errorf("%w. %s", err, ledgerAdvice)
	}
	return err
}

// usedBefore looks for the files that sluiced writes only after it has opened the ledger.
func usedBefore(cfg *config.Config) bool {
	return exists(filepath.Join(cfg.DataDir, embedded.File)) || exists(cfg.URLFile())
}
