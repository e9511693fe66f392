package ledger

import (
	"context"
	"log/slog"

	"sluice/internal/plain"
	"sluice/internal/release"
)

// Entry is an event, and where the release stands after it.
type Entry struct {
	// Once makes a retry harmless: a release keeps the first entry with this key.
	Once  string
	Event release.Event
	// Phase, if set, is stored with Step and the event's percent.
	Phase release.Phase
	Step  int
}

// Record adds to a release's timeline.
func (l *Ledger) Record(ctx context.Context, r release.Release, e Entry) error {
	return l.change(ctx, r.Service, func(c change) error {
		if e.Phase == "" {
			e.Event.Percent = r.Percent
			return l.addEvent(ctx, c, r.ID, e.Once, e.Event)
		}
		_, err := exec(ctx, c, `UPDATE releases SET phase = $2, step = $3, percent = $4 WHERE id = $1 AND ended_at = 0
			AND NOT EXISTS (SELECT 1 FROM events WHERE release_id = $1 AND once = $5)`,
			r.ID, e.Phase, e.Step, e.Event.Percent, text(e.Once))
		if err != nil {
			return err
		}
		return l.addEvent(ctx, c, r.ID, e.Once, e.Event)
	})
}

// LongestMessage keeps an outside system's error from swelling the timeline.
const LongestMessage = 2000

// Saying is the entry for a message that a release says once.
func Saying(kind release.EventKind, message string) Entry {
	return Entry{Once: plain.Clip(message, 300), Event: release.Event{Kind: kind, Message: plain.Clip(message, LongestMessage)}}
}

// Mention puts a message on the timeline, once. It is not worth failing a step for, so a failure is only logged.
func (l *Ledger) Mention(ctx context.Context, r release.Release, kind release.EventKind, message string) {
	if err := l.Record(ctx, r, Saying(kind, message)); err != nil {
		slog.Warn("cannot add to a release's timeline", "release", r.ID, "error", err)
	}
}

func (l *Ledger) addEvent(ctx context.Context, c change, id, once string, e release.Event) error {
	seq, err := one(ctx, c, scalar[int64], `SELECT COALESCE(MAX(seq), 0) + 1 FROM events WHERE release_id = $1`, id)
	if err != nil {
		return err
	}
	added, err := exec(ctx, c, `INSERT INTO events (release_id, seq, once, at, kind, message, actor, percent)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`,
		id, seq, text(once), now(), e.Kind, text(e.Message), text(e.Actor), e.Percent)
	if err != nil || !added {
		return err
	}
	for _, sink := range l.Sinks() {
		if _, err := exec(ctx, c, `INSERT INTO outbox (sink, service, turn, release_id, seq) VALUES ($1, $2, $3, $4, $5)`,
			sink, c.service, c.turn, id, seq); err != nil {
			return err
		}
	}
	return nil
}

const selectEvents = `SELECT seq, at, kind, message, actor, percent FROM events `

func eventColumns(e *release.Event) []any {
	return []any{&e.Seq, timeColumn{&e.At}, &e.Kind, &e.Message, &e.Actor, &e.Percent}
}

// Events lists a release's timeline after a sequence number.
func (l *Ledger) Events(ctx context.Context, id string, after int64) ([]release.Event, error) {
	return all(ctx, l.reads, eventColumns, selectEvents+`WHERE release_id = $1 AND seq > $2 ORDER BY seq`, text(id), after)
}
