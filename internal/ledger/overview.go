package ledger

import (
	"context"
	"errors"

	"sluice/internal/release"
)

// Summary is how a service stands.
type Summary struct {
	Holder, Drift string
	Live          release.Version
	Blocks        int
	// Last is the newest release that has ended, without its plan, progress and log, which are most of its size.
	Last *release.Release
}

// Overview sums up a service, or all if it is "", by name.
func (l *Ledger) Overview(ctx context.Context, service string) (map[string]Summary, error) {
	const chosen = ` FROM services WHERE $1 IN ('', name)`
	type row struct {
		name string
		Summary
	}
	rows, err := all(ctx, l.reads, func(r *row) []any { return []any{&r.name, &r.Holder, &r.Drift, asJSON(&r.Live), &r.Blocks} },
		`SELECT name, holder, drift, live, (SELECT COUNT(*) FROM blocks WHERE service = services.name)`+chosen, text(service))
	latest, latestErr := all(ctx, l.reads, briefColumns, `SELECT `+briefFields+` FROM releases WHERE id IN
		(SELECT (SELECT id FROM releases WHERE service = services.name AND ended_at > 0 ORDER BY started_at DESC LIMIT 1)`+chosen+`)`,
		text(service))
	last := map[string]*release.Release{}
	for i, r := range latest {
		last[r.Service] = &latest[i]
	}
	summaries := make(map[string]Summary, len(rows))
	for _, r := range rows {
		r.Last = last[r.name]
		summaries[r.name] = r.Summary
	}
	return summaries, errors.Join(err, latestErr)
}
