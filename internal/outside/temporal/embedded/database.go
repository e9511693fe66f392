package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"go.temporal.io/sdk/client"
	"go.temporal.io/server/common/config"
	plugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	schema "go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"sluice/internal/outside/sqlitefile"
	"sluice/internal/outside/temporal"
)

// format is stamped into the file as its user_version. Temporal keeps no schema version in SQLite
// and would start on any file, so a server upgrade that changes the schema must raise this and migrate.
const format = 1

const damageAdvice = "Restore it from a backup, or move it away: running releases then end as cancelled. Traffic is not affected"

func escaped(path string) string { return (&url.URL{Path: path}).EscapedPath() }

func sqlConfig(path string, attributes map[string]string) *config.SQL {
	return &config.SQL{PluginName: plugin.PluginName, DatabaseName: escaped(path), ConnectAttributes: attributes}
}

func prepareDatabase(ctx context.Context, path string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createDatabase(ctx, path); err != nil {
			return fmt.Errorf("creating %s: %w", path, err)
		}
	}
	if err := sqlitefile.Check(ctx, path); errors.Is(err, sqlitefile.ErrDamaged) {
		return fmt.Errorf("%w. %s", err, damageAdvice)
	} else if err != nil {
		return err
	}
	var found int
	err := sqlitefile.Use(path, func(db *sql.DB) error { return db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&found) })
	switch {
	case err != nil:
		return fmt.Errorf("cannot read %s: %w. Check its permissions, or restore it from a backup", path, err)
	case found > format:
		return fmt.Errorf("%s has format %d, and this sluiced reads format %d. Run the newer sluiced that wrote it, or restore a backup",
			path, found, format)
	case found != format:
		return fmt.Errorf("%s was not written by sluiced. Move it away, or choose another data_dir", path)
	}
	return nil
}

// createDatabase builds the file under another name, since a crash would leave half a schema.
func createDatabase(ctx context.Context, path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// The log of a deleted database would be replayed into the new one.
	if err := os.Remove(path + "-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = draft.Cleanup() }() // does nothing once the file is in place

	namespace, err := schema.NewNamespaceConfig(clusterName, client.DefaultNamespace, false, temporal.SearchAttributes())
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	cfg := sqlConfig(draft.Name(), map[string]string{"mode": "rw", "journal_mode": "memory", "synchronous": "off"})
	if err := schema.SetupSchema(cfg); err != nil {
		return err
	}
	if err := schema.CreateNamespaces(cfg, namespace); err != nil {
		return err
	}
	if err := execute(ctx, draft.Name(), fmt.Sprintf("PRAGMA user_version = %d", format)); err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}

// checkpoint moves the log into the file. Temporal never closes its connection, which would do so.
func checkpoint(ctx context.Context, path string) error {
	return execute(ctx, path, "PRAGMA wal_checkpoint(TRUNCATE)")
}

func execute(ctx context.Context, path, statement string) error {
	return sqlitefile.Use(path, func(db *sql.DB) error {
		_, err := db.ExecContext(ctx, statement)
		return err
	})
}
