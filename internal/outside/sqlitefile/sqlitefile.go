// Package sqlitefile looks after SQLite files from outside the code that uses them.
package sqlitefile

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"runtime/debug"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// ErrDamaged is wrapped by the error for a file that is empty, cut short or inconsistent.
var ErrDamaged = errors.New("is damaged")

// Use opens a file that exists for the length of one call.
func Use(path string, use func(*sql.DB) error) error {
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: path}).EscapedPath()+"?mode=rw&_pragma=busy_timeout=10000")
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}

// Check reads a whole file, so that damage is found at the start and not in the middle of a release.
func Check(ctx context.Context, path string) (err error) {
	damaged := fmt.Errorf("%s %w", path, ErrDamaged)
	if info, err := os.Stat(path); err != nil {
		return err
	} else if info.Size() == 0 { // SQLite would take it for a new database
		return fmt.Errorf("%w: it is empty", damaged)
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = damaged
		}
	}()
	verdict := ""
	err = Use(path, func(db *sql.DB) error { return db.QueryRowContext(ctx, "PRAGMA integrity_check(1)").Scan(&verdict) })
	refusal, _ := errors.AsType[*sqlite.Error](err)
	switch {
	case err == nil && verdict == "ok":
		return nil
	case err == nil:
		return damaged
	case refusal != nil && signOfDamage(refusal.Code()):
		return damaged
	}
	return fmt.Errorf("cannot read %s: %w. Check its permissions, and the disk", path, err)
}

func signOfDamage(code int) bool {
	const primary = 0xff
	switch code & primary {
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB, codes.SQLITE_ERROR, codes.SQLITE_TOOBIG, codes.SQLITE_NOMEM:
		return true
	default:
		return false
	}
}
