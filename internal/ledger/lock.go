package ledger

import (
	"context"
	"errors"
	"slices"

	"sluice/internal/release"
)

// ErrNotHolder is the answer to a workflow run that does not hold its service's lock.
var ErrNotHolder = errors.New("this run does not hold the service's lock: it was reset, or the release has been taken over")

// Acquire gives a release its service's lock and the next epoch, or returns the release ahead of it.
// Releases go oldest first, but for those that replace others.
func (l *Ledger) Acquire(ctx context.Context, r release.Release) (ahead *release.Release, err error) {
	// Waiting releases ask often, so they find out by reading.
	if ahead, err = aheadOf(ctx, l.reads, r); ahead != nil || err != nil {
		return ahead, err
	}
	err = l.change(ctx, r.Service, func(c change) error {
		if ahead, err = aheadOf(ctx, c, r); ahead != nil || err != nil {
			return err
		}
		_, err := exec(ctx, c, `UPDATE services SET holder = $2, holder_run = $3, epoch = epoch + 1 WHERE name = $1 AND holder = ''`,
			r.Service, r.ID, r.RunID)
		return err
	})
	return ahead, err
}

func aheadOf(ctx context.Context, c conn, r release.Release) (*release.Release, error) {
	holder, err := one(ctx, c, scalar[string], `SELECT holder FROM services WHERE name = $1`, r.Service)
	if err != nil {
		return nil, err
	}
	queue, err := all(ctx, c, releaseColumns, selectReleases+`WHERE ended_at = 0 AND service = $1 ORDER BY started_at, id`, r.Service)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(queue, func(open release.Release) bool { return open.ID == r.ID }) {
		return nil, ErrNotHolder
	}
	// The holder comes first, then the oldest release that replaces others, then the oldest.
	first := slices.IndexFunc(queue, func(open release.Release) bool { return open.ID == holder })
	if first < 0 {
		first = max(0, slices.IndexFunc(queue, func(open release.Release) bool { return open.Request.Replaces() }))
	}
	if queue[first].ID == r.ID {
		return nil, nil
	}
	return &queue[first], nil
}

// Epoch returns the epoch of a release, if the given run holds its service's lock.
func (l *Ledger) Epoch(ctx context.Context, r release.Release, runID string) (int64, error) {
	epoch, err := one(ctx, l.reads, scalar[int64], `SELECT epoch FROM services WHERE name = $1 AND holder = $2 AND holder_run = $3`,
		r.Service, r.ID, runID)
	if errors.Is(err, ErrNotFound) {
		return 0, ErrNotHolder
	}
	return epoch, err
}

// RaiseEpoch lifts the holder's epoch above one that a gateway has seen, as after the ledger was restored.
func (l *Ledger) RaiseEpoch(ctx context.Context, r release.Release, seen int64) error {
	_, err := exec(ctx, l.writes, `UPDATE services SET epoch = $3 WHERE name = $1 AND holder = $2 AND epoch < $3`, r.Service, r.ID, seen+1)
	return err
}

// TakeOver moves a release's lock to another run, and reports whether the release held it.
func (l *Ledger) TakeOver(ctx context.Context, r release.Release, runID string) (bool, error) {
	return moveLock(ctx, l.writes, r, runID)
}

func moveLock(ctx context.Context, c conn, r release.Release, runID string) (held bool, err error) {
	return exec(ctx, c, `UPDATE services SET holder_run = $3 WHERE name = $1 AND holder = $2`, r.Service, r.ID, runID)
}
