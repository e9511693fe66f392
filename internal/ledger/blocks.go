package ledger

import (
	"context"
	"errors"
	"fmt"

	"sluice/internal/release"
)

// Block records a block and who made it. A version that is blocked already keeps its first reason.
func (l *Ledger) Block(ctx context.Context, b release.Block) error {
	return l.change(ctx, b.Service, func(c change) error {
		added, err := exec(ctx, c, `INSERT INTO blocks (service, name, version, reason, release_id, actor, at)
			VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
			b.Service, b.Version.Name, asJSON(&b.Version), text(b.Reason), b.Release, text(b.Actor), now())
		if err != nil || !added {
			return err
		}
		return audit(ctx, c, AuditEntry{Service: b.Service, Actor: b.Actor, Action: "block", Detail: b.Version.Name + ": " + b.Reason})
	})
}

// BlockName blocks the content that a name stands for or, if the service has not used it, the name.
func (l *Ledger) BlockName(ctx context.Context, service, name, actor, reason string) error {
	v, err := l.Version(ctx, service, name)
	if errors.Is(err, ErrNotFound) {
		v = release.Version{Name: name, Given: name}
	} else if err != nil {
		return err
	}
	return l.Block(ctx, release.Block{Service: service, Version: v, Reason: reason, Actor: actor})
}

// Unblocking says which block to lift, and why.
type Unblocking struct {
	Service, Version, Actor, Reason string
	// FalseAlarm marks the firings of the release that made the block.
	FalseAlarm bool
}

// Unblock lifts a block.
func (l *Ledger) Unblock(ctx context.Context, u Unblocking) error {
	return l.change(ctx, u.Service, func(c change) error {
		madeBy, err := one(ctx, c, scalar[string], `DELETE FROM blocks WHERE service = $1 AND name = $2 RETURNING release_id`,
			u.Service, text(u.Version))
		if err != nil {
			return fmt.Errorf("block of %s %.60q: %w. To list them: sluice blocked %[1]s", u.Service, u.Version, err)
		}
		entry := AuditEntry{Service: u.Service, Actor: u.Actor, Action: "unblock", Detail: u.Version}
		if u.FalseAlarm {
			entry.Detail += " (false alarm)"
			_, err := exec(ctx, c, `UPDATE firings SET false_alarm = 1 WHERE release_id = $1 AND action = 'rollback'`, madeBy)
			if err != nil {
				return err
			}
		}
		if u.Reason != "" {
			entry.Detail += ": " + u.Reason
		}
		return audit(ctx, c, entry)
	})
}

// Blocks lists all of a service's blocks, newest first.
func (l *Ledger) Blocks(ctx context.Context, service string) ([]release.Block, error) {
	return l.ListBlocks(ctx, Filter{Services: []string{service}})
}

// ListBlocks lists blocks, newest first.
func (l *Ledger) ListBlocks(ctx context.Context, f Filter) ([]release.Block, error) {
	columns := func(b *release.Block) []any {
		return []any{&b.Service, asJSON(&b.Version), &b.Reason, &b.Release, &b.Actor, timeColumn{&b.At}}
	}
	clauses, args := f.newestBy("at")
	return all(ctx, l.reads, columns, `SELECT service, version, reason, release_id, actor, at FROM blocks `+clauses, args...)
}
