package ledger

import (
	"context"
	"database/sql"
	"slices"

	"github.com/pressly/goose/v3"
)

// SchemaIntact reports whether a SQLite ledger has every column that its migrations make. SQLite keeps
// its schema as text, in which a damaged name is just another name.
func (l *Ledger) SchemaIntact(ctx context.Context) (bool, error) {
	db, _ := sql.Open("sqlite", ":memory:") // fails only for an unknown driver
	db.SetMaxOpenConns(1)                   // each connection would have a database of its own
	fresh, err := (&Ledger{reads: db, writes: db}).migrate(ctx, "in memory", goose.DialectSQLite3)
	if err != nil {
		return false, err
	}
	defer fresh.Close()
	want, err := fresh.columns(ctx)
	if err != nil {
		return false, err
	}
	have, err := l.columns(ctx)
	return !slices.ContainsFunc(want, func(column string) bool { return !slices.Contains(have, column) }), err
}

func (l *Ledger) columns(ctx context.Context) ([]string, error) {
	return all(ctx, l.reads, scalar[string],
		`SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'`)
}
