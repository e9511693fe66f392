package ledger

import (
	"context"
	"time"

	"sluice/internal/gate"
	"sluice/internal/release"
)

// Fire records that a gate failed in a release. A repeat changes nothing.
func (l *Ledger) Fire(ctx context.Context, r release.Release, report gate.Report) error {
	_, err := exec(ctx, l.writes, `INSERT INTO firings (release_id, gate, action, service, version, at, report)
		VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
		r.ID, text(report.Name), report.Action, r.Service, r.Canary.Name, now(), asJSON(&report))
	return err
}

// Firings lists the firings since a time, newest first.
func (l *Ledger) Firings(ctx context.Context, since time.Time) ([]release.Firing, error) {
	columns := func(f *release.Firing) []any {
		return []any{&f.Release, &f.Service, &f.Version, timeColumn{&f.At}, asJSON(&f.Gate), &f.FalseAlarm}
	}
	return all(ctx, l.reads, columns,
		`SELECT release_id, service, version, at, report, false_alarm FROM firings WHERE at >= $1 ORDER BY at DESC`, since.UnixMicro())
}

// Activity is how much a service's gates have been exercised.
type Activity struct {
	Service string
	// Baked counts the releases in the period that gave a canary traffic.
	Baked int64
	// FirstRelease and LastFiring are over all time, and zero if there was none.
	FirstRelease, LastFiring time.Time
}

// Activity sums up each service since a time.
func (l *Ledger) Activity(ctx context.Context, since time.Time) ([]Activity, error) {
	columns := func(a *Activity) []any {
		return []any{&a.Service, &a.Baked, timeColumn{&a.FirstRelease}, timeColumn{&a.LastFiring}}
	}
	return all(ctx, l.reads, columns, `SELECT name,
		(SELECT COUNT(*) FROM releases WHERE service = name AND started_at >= $1 AND step > 0),
		(SELECT MIN(started_at) FROM releases WHERE service = name),
		(SELECT MAX(at) FROM firings WHERE service = name)
		FROM services ORDER BY name`, since.UnixMicro())
}
