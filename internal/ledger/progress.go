package ledger

import (
	"context"
	"encoding/json"

	"sluice/internal/release"
)

// SaveProgress stores a bake's latest reading, with the checkpoint from which it would resume.
func (l *Ledger) SaveProgress(ctx context.Context, id string, p release.Progress, checkpoint json.RawMessage) error {
	_, err := exec(ctx, l.writes, `UPDATE releases SET progress = $2, checkpoint = $3 WHERE id = $1 AND ended_at = 0`, id, asJSON(&p), string(checkpoint))
	return err
}

// Checkpoint returns what SaveProgress last stored.
func (l *Ledger) Checkpoint(ctx context.Context, id string) (json.RawMessage, error) {
	return one(ctx, l.reads, document[json.RawMessage], `SELECT checkpoint FROM releases WHERE id = $1`, id)
}

// AddSample adds a point to a release's plots.
func (l *Ledger) AddSample(ctx context.Context, id string, s release.Sample) error {
	_, err := exec(ctx, l.writes, `INSERT INTO samples (release_id, at, sample) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, id, s.At.UnixMicro(), asJSON(&s))
	return err
}

// Samples lists a release's points, oldest first.
func (l *Ledger) Samples(ctx context.Context, id string) ([]release.Sample, error) {
	return all(ctx, l.reads, document[release.Sample], `SELECT sample FROM samples WHERE release_id = $1 ORDER BY at`, text(id))
}
