package ledger

import (
	"context"
	"time"
)

// AuditEntry is something done to a service outside a release's timeline.
type AuditEntry struct {
	Service string    `json:"service"`
	At      time.Time `json:"at"`
	Actor   string    `json:"actor"`
	Action  string    `json:"action"`
	Detail  string    `json:"detail"`
}

// Audit records an entry at the present time.
func (l *Ledger) Audit(ctx context.Context, e AuditEntry) error { return audit(ctx, l.writes, e) }

func audit(ctx context.Context, c conn, e AuditEntry) error {
	_, err := exec(ctx, c, `INSERT INTO audit (service, at, actor, action, detail) VALUES ($1, $2, $3, $4, $5)`,
		e.Service, now(), text(e.Actor), e.Action, text(e.Detail))
	return err
}

// AuditLog lists a service's newest entries.
func (l *Ledger) AuditLog(ctx context.Context, service string, limit int) ([]AuditEntry, error) {
	columns := func(e *AuditEntry) []any { return []any{&e.Service, timeColumn{&e.At}, &e.Actor, &e.Action, &e.Detail} }
	return all(ctx, l.reads, columns,
		`SELECT service, at, actor, action, detail FROM audit WHERE service = $1 ORDER BY at DESC LIMIT $2`, text(service), limit)
}
