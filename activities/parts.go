package activities

import (
	"context"
	"errors"
	"time"

	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/rollout"
	"sluice/internal/timespan"
)

// Migrate runs the release's migration, once.
func (a *Activities) Migrate(ctx context.Context, ref Ref) error {
	return a.with(ctx, ref, rollout.Job.Migrate)
}

// FinishMigration waits for a migration that has begun, and starts none.
func (a *Activities) FinishMigration(ctx context.Context, ref Ref) error {
	return a.with(ctx, ref, rollout.Job.FinishMigration)
}

// WatchBaseline raises an alarm if the old version starts to fail after the migration.
func (a *Activities) WatchBaseline(ctx context.Context, ref Ref) error {
	return a.with(ctx, ref, rollout.Job.WatchBaseline)
}

// MoveWorkers puts the workers on the new version, and ends the release if one does not stay up.
func (a *Activities) MoveWorkers(ctx context.Context, ref Ref) error {
	return a.with(ctx, ref, rollout.Job.MoveWorkers)
}

// RestoreWorkers undoes MoveWorkers.
func (a *Activities) RestoreWorkers(ctx context.Context, ref Ref) error {
	return a.with(ctx, ref, rollout.Job.RestoreWorkers)
}

// RemoveOldWorkers deletes the containers that the workers had.
func (a *Activities) RemoveOldWorkers(ctx context.Context, ref Ref) error {
	return a.with(ctx, ref, rollout.Job.RemoveOldWorkers)
}

// concludeParts starts the watch after a promotion, and returns what to add to the ending about the data.
func (a *Activities) concludeParts(ctx context.Context, c Closing) (note string, err error) {
	j, err := a.hold(ctx, c.Ref)
	_, unlisted := errors.AsType[*release.Ending](err)
	if errors.Is(err, ledger.ErrNotHolder) || unlisted || err == nil && j.Canary.Name == j.Baseline.Name {
		return "", nil // it never got past preflight
	} else if err != nil {
		return "", err
	}
	switch watch := j.Settings.WatchTime(); {
	case c.Outcome != release.Promoted:
		return j.DataNote(j.Settings.RestoreURL), nil
	case j.Request.Rollback && j.Replaced != "":
		undone, err := a.Ledger.Release(ctx, j.Replaced)
		return undone.DataNote(j.Settings.RestoreURL), err
	case !j.Request.Rollback && watch > 0:
		entry := ledger.Saying(release.EventNote,
			"for the next "+timespan.Duration(watch).String()+", a crash loop brings back "+j.Baseline.Name)
		return "", a.Ledger.EditParts(ctx, j.Release, func(p *release.Parts) { p.WatchUntil = time.Now().Add(watch).UTC() }, entry)
	}
	return "", nil
}
