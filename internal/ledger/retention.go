package ledger

import (
	"context"
	"time"
)

// Expire deletes the samples, logs and timelines of the releases that ended before a time, and counts those
// releases. It spares the release of each live version, and any that a sink has yet to hear of.
func (l *Ledger) Expire(ctx context.Context, before time.Time) (int, error) {
	ids, err := all(ctx, l.reads, scalar[string], `SELECT id FROM releases WHERE started_at < $1 AND ended_at BETWEEN 1 AND $1
		AND EXISTS (SELECT 1 FROM events WHERE release_id = id)
		AND id NOT IN (SELECT live_release FROM services) AND id NOT IN (SELECT release_id FROM outbox)`, before.UnixMicro())
	if err != nil {
		return 0, err
	}
	// Small writes leave room for a running release's. The events go last, since they mark the work that is left.
	for i, id := range ids {
		for _, statement := range []string{
			`DELETE FROM samples WHERE release_id = $1`,
			`UPDATE releases SET canary_log = '' WHERE id = $1`,
			`DELETE FROM events WHERE release_id = $1`,
		} {
			if _, err := exec(ctx, l.writes, statement, id); err != nil {
				return i, err
			}
		}
	}
	return len(ids), nil
}
