package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// conn is a pool or a transaction.
type conn interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// exec runs a statement and reports whether it changed a row.
func exec(ctx context.Context, c conn, query string, args ...any) (changed bool, err error) {
	result, err := c.ExecContext(ctx, query, args...)
	if err != nil {
		return false, fmt.Errorf("ledger: %w", err)
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// all reads every row into a T, whose fields columns points to.
func all[T any](ctx context.Context, c conn, columns func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := c.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, fmt.Errorf("ledger: %w", err)
	}
	defer rows.Close()
	found := []T{}
	for rows.Next() {
		var item T
		if err := rows.Scan(columns(&item)...); err != nil {
			return nil, fmt.Errorf("ledger: %w", err)
		}
		found = append(found, item)
	}
	return found, rows.Err()
}

// one is all for a single row. With none, it returns ErrNotFound.
func one[T any](ctx context.Context, c conn, columns func(*T) []any, query string, args ...any) (item T, err error) {
	found, err := all(ctx, c, columns, query, args...)
	if err != nil {
		return item, err
	}
	if len(found) == 0 {
		return item, ErrNotFound
	}
	return found[0], nil
}

func scalar[T any](v *T) []any   { return []any{v} }
func document[T any](v *T) []any { return []any{asJSON(v)} }

// jsonColumn stores a value as JSON text.
type jsonColumn[T any] struct{ value *T }

func asJSON[T any](value *T) jsonColumn[T] { return jsonColumn[T]{value} }

func (j jsonColumn[T]) Value() (driver.Value, error) {
	encoded, err := json.Marshal(j.value)
	return string(encoded), err
}

func (j jsonColumn[T]) Scan(src any) error {
	var text sql.NullString
	if err := text.Scan(src); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), j.value)
}

// timeColumn reads microseconds, of which 0 is the zero time.
type timeColumn struct{ value *time.Time }

func (t timeColumn) Scan(src any) error {
	var micros sql.NullInt64
	err := micros.Scan(src)
	if micros.Int64 != 0 {
		*t.value = time.UnixMicro(micros.Int64).UTC()
	}
	return err
}

func now() int64 { return time.Now().UnixMicro() }

// text replaces the bytes that PostgreSQL refuses, which logs and outside errors may hold.
func text(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD")
}
