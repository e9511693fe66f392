package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// CopyTo moves every row of a SQLite ledger into an empty ledger, in one transaction, and counts them.
func (l *Ledger) CopyTo(ctx context.Context, to *Ledger) (copied int64, err error) {
	from, err := l.reads.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return 0, err
	}
	defer func() { _ = from.Rollback() }()
	tables, err := all(ctx, from, scalar[string],
		`SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'goose%' AND name NOT LIKE 'sqlite%'`)
	if err != nil {
		return 0, err
	}
	tx, err := to.writes.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback() }()
	for _, table := range tables {
		n, err := copyTable(ctx, from, tx, table)
		if err != nil {
			return 0, fmt.Errorf("table %s: %w", table, err)
		}
		copied += n
	}
	return copied, tx.Commit()
}

func copyTable(ctx context.Context, from, to conn, table string) (copied int64, err error) {
	n, err := one(ctx, to, scalar[int64], `SELECT COUNT(*) FROM `+table)
	if err != nil {
		return 0, err
	}
	if n > 0 {
		return 0, fmt.Errorf("the target already holds %d rows; copy into a database that no sluiced has used", n)
	}
	rows, err := from.QueryContext(ctx, `SELECT * FROM `+table)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return 0, err
	}
	values, pointers, marks := make([]any, len(names)), make([]any, len(names)), make([]string, len(names))
	for i := range names {
		pointers[i], marks[i] = &values[i], fmt.Sprintf("$%d", i+1)
	}
	insert := fmt.Sprintf(`INSERT INTO %s (%s) VALUES (%s)`, table, strings.Join(names, ", "), strings.Join(marks, ", "))
	for ; rows.Next(); copied++ {
		if err := rows.Scan(pointers...); err != nil {
			return 0, err
		}
		if _, err := exec(ctx, to, insert, values...); err != nil {
			return 0, err
		}
	}
	return copied, rows.Err()
}
