package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sluice/internal/config"
)

// ErrBusy is the answer to renaming or forgetting a service that has an unfinished release.
var ErrBusy = errors.New("a release has yet to end")

// Remember stores the settings of the services in sluice.yaml. It returns the last settings of every other
// service that has run a version; those are nil if they were never stored.
func (l *Ledger) Remember(ctx context.Context, listed map[string]config.Service) (unlisted map[string]*config.Service, err error) {
	tx, err := l.writes.BeginTx(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("ledger: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	// Replicas that take the rows in one order cannot deadlock.
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		settings := listed[name]
		settings.CanaryEnv = nil // it may hold secrets, and serving does not need it
		if _, err := exec(ctx, tx, `INSERT INTO services (name, settings) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET settings = $2 WHERE services.settings <> $2`, name, asJSON(&settings)); err != nil {
			return nil, err
		}
	}
	type row struct {
		name     string
		settings *config.Service
	}
	columns := func(r *row) []any { return []any{&r.name, asJSON(&r.settings)} }
	rows, err := all(ctx, tx, columns, `SELECT name, settings FROM services WHERE live <> '{}'`)
	if err != nil {
		return nil, err
	}
	unlisted = map[string]*config.Service{}
	for _, r := range rows {
		if _, ok := listed[r.name]; !ok {
			unlisted[r.name] = r.settings
		}
	}
	return unlisted, tx.Commit()
}

func (c change) checkIdle(ctx context.Context, service string) error {
	open, err := one(ctx, c, scalar[int64], `SELECT COUNT(*) FROM releases WHERE service = $1 AND ended_at = 0`, service)
	if err == nil && open > 0 {
		return ErrBusy
	}
	return err
}

// Rename gives all that is recorded of one service to another name. Where both have a record, the new name's stands.
func (l *Ledger) Rename(ctx context.Context, from, to string) error {
	return l.change(ctx, to, func(c change) error {
		old, oldErr := readService(ctx, c, from)
		now, nowErr := readService(ctx, c, to)
		if err := cmp.Or(oldErr, nowErr, c.checkIdle(ctx, from)); err != nil || old.Live.Name == "" {
			return err
		}
		for _, statement := range []string{
			`UPDATE services SET (live, live_release, past, originals, drift) =
				(SELECT live, live_release, past, originals, drift FROM services WHERE name = $1) WHERE name = $2 AND live = '{}'`,
			`UPDATE services SET epoch = epoch + (SELECT epoch FROM services WHERE name = $1) WHERE name = $2`,
			// Deliveries go out in the order of their turns, so the old name's are put first.
			`UPDATE outbox SET service = $2, turn = turn - 1 - (SELECT turn FROM services WHERE name = $1) WHERE service = $1`,
			`UPDATE releases SET service = $2 WHERE service = $1`,
			`UPDATE firings SET service = $2 WHERE service = $1`,
			`UPDATE pulls SET service = $2 WHERE service = $1`,
			`UPDATE audit SET service = $2 WHERE service = $1`,
			`UPDATE versions SET service = $2 WHERE service = $1 AND name NOT IN (SELECT name FROM versions WHERE service = $2)`,
			`UPDATE blocks SET service = $2 WHERE service = $1 AND name NOT IN (SELECT name FROM blocks WHERE service = $2)`,
			`UPDATE memos SET release_id = 'service:' || $2 WHERE release_id = 'service:' || $1
				AND sink NOT IN (SELECT sink FROM memos WHERE release_id = 'service:' || $2)`,
		} {
			if _, err := exec(ctx, c, statement, from, to); err != nil {
				return err
			}
		}
		former := slices.DeleteFunc(slices.Concat(now.Former, old.Former, []string{from}), func(name string) bool { return name == to })
		if _, err := exec(ctx, c, `UPDATE services SET former = $2 WHERE name = $1`, to, asJSON(&former)); err != nil {
			return err
		}
		renamed := AuditEntry{Service: to, Actor: "sluiced", Action: "rename", Detail: "from " + from}
		return cmp.Or(c.erase(ctx, from), audit(ctx, c, renamed))
	})
}

// Forget deletes all that is recorded of a service.
func (l *Ledger) Forget(ctx context.Context, service string) error {
	return l.change(ctx, service, func(c change) error {
		if err := c.checkIdle(ctx, service); err != nil {
			return err
		}
		return c.erase(ctx, service)
	})
}

func (c change) erase(ctx context.Context, service string) error {
	const ofItsReleases = ` WHERE release_id IN (SELECT id FROM releases WHERE service = $1)`
	statements := []string{
		`DELETE FROM events` + ofItsReleases, `DELETE FROM samples` + ofItsReleases, `DELETE FROM memos` + ofItsReleases,
		`DELETE FROM memos WHERE release_id = 'service:' || $1`, `DELETE FROM services WHERE name = $1`,
	}
	for _, table := range []string{"outbox", "releases", "firings", "pulls", "audit", "versions", "blocks"} {
		statements = append(statements, `DELETE FROM `+table+` WHERE service = $1`)
	}
	for _, statement := range statements {
		if _, err := exec(ctx, c, statement, service); err != nil {
			return err
		}
	}
	return nil
}
