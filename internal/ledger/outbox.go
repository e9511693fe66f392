package ledger

import (
	"context"
	"time"

	"sluice/internal/release"
)

// Delivery is an event that a sink has yet to take.
type Delivery struct {
	Sink string
	// Release is the record as it stands now, which may be later than Event.
	Release release.Release
	Event   release.Event
	// Attempts counts this one.
	Attempts int

	turn int64
}

// Claim takes the oldest delivery of some service that is due, and hides it, with the service's later
// ones, for the lease. With none due it returns ErrNotFound.
func (l *Ledger) Claim(ctx context.Context, sink string, lease time.Duration) (Delivery, error) {
	columns := func(d *Delivery) []any {
		return []any{&d.Release.Service, &d.turn, &d.Release.ID, &d.Event.Seq, &d.Attempts}
	}
	for {
		d, err := one(ctx, l.reads, columns, `SELECT service, turn, release_id, seq, attempts FROM outbox
			WHERE sink = $1 AND due_at <= $2 AND (service, turn) IN (SELECT service, MIN(turn) FROM outbox WHERE sink = $1 GROUP BY service)
			ORDER BY due_at LIMIT 1`, sink, now())
		if err != nil {
			return d, err
		}
		won, err := exec(ctx, l.writes, `UPDATE outbox SET due_at = $5, attempts = attempts + 1
			WHERE sink = $1 AND service = $2 AND turn = $3 AND attempts = $4`,
			sink, d.Release.Service, d.turn, d.Attempts, now()+lease.Microseconds())
		if err != nil {
			return d, err
		}
		if !won {
			continue
		}
		d.Sink, d.Attempts = sink, d.Attempts+1
		d.Event, err = one(ctx, l.reads, eventColumns, selectEvents+`WHERE release_id = $1 AND seq = $2`, d.Release.ID, d.Event.Seq)
		if err != nil {
			return d, err
		}
		d.Release, err = l.Release(ctx, d.Release.ID)
		return d, err
	}
}

// Delivered removes a delivery, and so frees the next.
func (l *Ledger) Delivered(ctx context.Context, d Delivery) error {
	_, err := exec(ctx, l.writes, `DELETE FROM outbox WHERE sink = $1 AND service = $2 AND turn = $3`, d.Sink, d.Release.Service, d.turn)
	return err
}

// Postpone makes a claimed delivery due after a delay: to retry it, or to extend its lease.
func (l *Ledger) Postpone(ctx context.Context, d Delivery, delay time.Duration) error {
	_, err := exec(ctx, l.writes, `UPDATE outbox SET due_at = $5 WHERE sink = $1 AND service = $2 AND turn = $3 AND attempts = $4`,
		d.Sink, d.Release.Service, d.turn, d.Attempts, now()+delay.Microseconds())
	return err
}

// Backlog counts a sink's waiting deliveries.
func (l *Ledger) Backlog(ctx context.Context, sink string) (int64, error) {
	return one(ctx, l.reads, scalar[int64], `SELECT COUNT(*) FROM outbox WHERE sink = $1`, sink)
}
