package ledger

import (
	"context"
	"encoding/json"
	"errors"
)

// Memo returns what a sink has noted about a release, such as its deployment's ID, or "".
func (l *Ledger) Memo(ctx context.Context, sink, id string) (string, error) {
	memo, err := one(ctx, l.reads, scalar[string], `SELECT memo FROM memos WHERE sink = $1 AND release_id = $2`, sink, id)
	if errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return memo, err
}

// SetMemo replaces a sink's note about a release.
func (l *Ledger) SetMemo(ctx context.Context, sink, id, memo string) error {
	_, err := exec(ctx, l.writes, `INSERT INTO memos (sink, release_id, memo) VALUES ($1, $2, $3)
		ON CONFLICT (sink, release_id) DO UPDATE SET memo = excluded.memo`, sink, id, text(memo))
	return err
}

// Document reads one of a service's documents into value, and reports whether there is one.
func (l *Ledger) Document(ctx context.Context, service, kind string, value any) (bool, error) {
	memo, err := l.Memo(ctx, kind, "service:"+service)
	if err != nil || memo == "" {
		return false, err
	}
	return true, json.Unmarshal([]byte(memo), value)
}

// SetDocument replaces one of a service's documents.
func (l *Ledger) SetDocument(ctx context.Context, service, kind string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return l.SetMemo(ctx, kind, "service:"+service, string(encoded))
}
