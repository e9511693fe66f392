package ledger

import (
	"context"

	"sluice/internal/release"
)

// EditParts changes what is recorded of a release's migration, workers and watch. The entry, unless it is empty,
// goes on the timeline in the same transaction.
func (l *Ledger) EditParts(ctx context.Context, r release.Release, edit func(*release.Parts), e Entry) error {
	return l.change(ctx, r.Service, func(c change) error {
		parts, err := one(ctx, c, document[release.Parts], `SELECT parts FROM releases WHERE id = $1`, r.ID)
		if err != nil {
			return err
		}
		edit(&parts)
		until := max(0, parts.WatchUntil.UnixMicro())
		_, err = exec(ctx, c, `UPDATE releases SET parts = $2, watch_until = $3 WHERE id = $1`, r.ID, asJSON(&parts), until)
		if err != nil || e.Once == "" {
			return err
		}
		e.Event.Percent = r.Percent
		return l.addEvent(ctx, c, r.ID, e.Once, e.Event)
	})
}

// Watched lists the releases whose version is live, and whose watch after the promotion has not run out.
func (l *Ledger) Watched(ctx context.Context) ([]release.Release, error) {
	return all(ctx, l.reads, briefColumns, `SELECT `+briefFields+` FROM releases
		WHERE id IN (SELECT live_release FROM services) AND watch_until > $1 AND ended_at > 0`, now())
}

// LiveRelease returns the ID of the release that promoted a service's live version, or "" if none did.
func (l *Ledger) LiveRelease(ctx context.Context, service string) (string, error) {
	return one(ctx, l.reads, scalar[string], `SELECT live_release FROM services WHERE name = $1`, service)
}
