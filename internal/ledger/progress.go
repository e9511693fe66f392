package ledger

import (
	"context"
	"encoding/json"
	"math"

	"sluice/internal/release"
)

// LastWatch numbers the reading that is taken as the canary's traffic stops. No watch can replace it.
const LastWatch = math.MaxInt64

// SaveProgress stores a watch's latest reading, with the checkpoint from which the next would go on. It reports
// false, and stores nothing, if a later watch has done so or the release has ended.
func (l *Ledger) SaveProgress(ctx context.Context, id string, watch int64, p release.Progress, checkpoint json.RawMessage) (bool, error) {
	return exec(ctx, l.writes,
		`UPDATE releases SET progress = $2, checkpoint = $3, watch = $4 WHERE id = $1 AND ended_at = 0 AND watch <= $4`,
		id, asJSON(&p), string(checkpoint), watch)
}

// Checkpoint returns what SaveProgress last stored.
func (l *Ledger) Checkpoint(ctx context.Context, id string) (json.RawMessage, error) {
	return one(ctx, l.reads, document[json.RawMessage], `SELECT checkpoint FROM releases WHERE id = $1`, id)
}

// AddSample adds a point to a release's plots.
func (l *Ledger) AddSample(ctx context.Context, id string, s release.Sample) error {
	_, err := exec(ctx, l.writes, `INSERT INTO samples (release_id, at, sample) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		id, s.At.UnixMicro(), asJSON(&s))
	return err
}

// Samples lists a release's points, oldest first.
func (l *Ledger) Samples(ctx context.Context, id string) ([]release.Sample, error) {
	return all(ctx, l.reads, document[release.Sample], `SELECT sample FROM samples WHERE release_id = $1 ORDER BY at`, text(id))
}
