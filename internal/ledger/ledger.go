// Package ledger is the durable record of releases, blocks and who did what, on SQLite or PostgreSQL.
package ledger

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	_ "modernc.org/sqlite" // the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNotFound is wrapped by the errors for a release, version or block that is not there.
var ErrNotFound = errors.New("not found")

// Ledger is safe for use by many goroutines and, on PostgreSQL, by many processes.
type Ledger struct {
	sinks         atomic.Pointer[[]string]
	reads, writes *sql.DB
}

// OpenSQLite opens or creates the ledger in a file.
func OpenSQLite(ctx context.Context, path string) (*Ledger, error) {
	// SQLite would create the file readable by all, and gives its journals the file's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("ledger: %w", err)
	}
	_ = file.Close()
	dsn := "file:" + (&url.URL{Path: path}).EscapedPath() +
		"?_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_pragma=synchronous(full)"
	reads, _ := sql.Open("sqlite", dsn) // fails only for an unknown driver
	writes, _ := sql.Open("sqlite", dsn)
	reads.SetMaxOpenConns(4)
	reads.SetMaxIdleConns(4)
	writes.SetMaxOpenConns(1) // writers queue here, which is fairer than SQLite's sleep and retry
	return (&Ledger{reads: reads, writes: writes}).migrate(ctx, path, goose.DialectSQLite3)
}

// OpenPostgres opens the ledger in a database, and creates its tables if need be.
func OpenPostgres(ctx context.Context, connection string) (*Ledger, error) {
	cfg, err := pgx.ParseConfig(connection)
	if err != nil { // the error may quote the password
		return nil, errors.New("ledger.postgres does not hold a connection URL such as postgres://USER:PASSWORD@HOST/DATABASE")
	}
	db := stdlib.OpenDB(*cfg)
	db.SetMaxOpenConns(16)
	db.SetMaxIdleConns(16)
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return nil, err
	}
	return (&Ledger{reads: db, writes: db}).migrate(ctx, cfg.Host+"/"+cfg.Database, goose.DialectPostgres, goose.WithSessionLocker(locker))
}

func (l *Ledger) migrate(ctx context.Context, name string, dialect goose.Dialect, options ...goose.ProviderOption) (_ *Ledger, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("ledger %s: %w", name, err), l.Close())
		}
	}()
	files, _ := fs.Sub(migrations, "migrations") // the name is valid
	provider, err := goose.NewProvider(dialect, l.writes, files, options...)
	if err != nil {
		return nil, err
	}
	found, err := provider.GetDBVersion(ctx)
	if err != nil {
		return nil, err
	}
	sources := provider.ListSources()
	if known := sources[len(sources)-1].Version; found > known {
		return nil, fmt.Errorf("its format is %d and this sluiced knows up to %d. Run the newer sluiced, or restore a backup", found, known)
	}
	_, err = provider.Up(ctx)
	return l, err
}

// SetSinks names the sinks that get a delivery in the outbox for each event from now on.
func (l *Ledger) SetSinks(names ...string) { l.sinks.Store(&names) }

// Sinks returns what SetSinks was last given.
func (l *Ledger) Sinks() []string {
	if names := l.sinks.Load(); names != nil {
		return *names
	}
	return nil
}

// Close ends the connections.
func (l *Ledger) Close() error { return errors.Join(l.reads.Close(), l.writes.Close()) }

// Ping checks that the database answers.
func (l *Ledger) Ping(ctx context.Context) error { return l.reads.PingContext(ctx) }

// change is a transaction that holds one service's row, so that the service's changes take turns.
type change struct {
	*sql.Tx
	service string
	turn    int64
}

func (l *Ledger) change(ctx context.Context, service string, apply func(change) error) error {
	tx, err := l.writes.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("ledger: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	c := change{Tx: tx, service: service}
	err = tx.QueryRowContext(ctx, `INSERT INTO services (name) VALUES ($1)
		ON CONFLICT (name) DO UPDATE SET turn = services.turn + 1 RETURNING turn`, service).Scan(&c.turn)
	if err != nil {
		return fmt.Errorf("ledger: %w", err)
	}
	if err := apply(c); err != nil {
		return err
	}
	return tx.Commit()
}
