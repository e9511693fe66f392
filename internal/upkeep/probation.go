package upkeep

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"sluice/internal/fleet"
	"sluice/internal/ledger"
	"sluice/internal/outside/docker"
	"sluice/internal/outside/temporal"
	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/roster"
	"sluice/internal/timespan"
)

// Probation watches the containers of each version that was promoted a short while ago, and rolls back one
// that does not stay up. The ledger says what to watch, so a restart of sluiced changes nothing.
type Probation struct {
	Ledger   *ledger.Ledger
	Roster   *roster.Roster
	Fleet    *fleet.Fleet
	Temporal *temporal.Client

	// mishaps holds what has happened on each engine since the start of the earliest release that is being watched.
	mishaps map[*docker.Engine][]docker.Mishap
}

// Run watches until ctx ends.
func (w *Probation) Run(ctx context.Context) {
	for lastFailure := ""; timespan.Sleep(ctx, time.Second) == nil; {
		failure := ""
		if err := w.look(ctx); err != nil && ctx.Err() == nil {
			failure = err.Error()
		}
		if failure != "" && failure != lastFailure {
			slog.Warn("cannot watch the versions that were just promoted; retrying", "error", failure)
		}
		lastFailure = failure
	}
}

func (w *Probation) look(ctx context.Context) error {
	watched, err := w.Ledger.Watched(ctx)
	if err != nil || len(watched) == 0 {
		return err
	}
	since := slices.MinFunc(watched, func(a, b release.Release) int { return a.StartedAt.Compare(b.StartedAt) }).StartedAt
	read := map[*docker.Engine]bool{}
	for _, r := range watched {
		p := w.Roster.Latest(r.Service)
		made := slices.DeleteFunc(slices.Concat(p.Baseline(), p.Workers), func(c docker.Container) bool {
			return c.Label(docker.LabelRelease) != r.ID || c.Retired()
		})
		for _, c := range made {
			if !read[c.Engine] {
				read[c.Engine] = true
				err = errors.Join(err, w.read(ctx, c.Engine, since))
			}
		}
		err = errors.Join(err, w.judge(ctx, r, p, made))
	}
	return err
}

func (w *Probation) read(ctx context.Context, engine *docker.Engine, since time.Time) error {
	known := slices.DeleteFunc(w.mishaps[engine], func(m docker.Mishap) bool { return m.At.Before(since) })
	if len(known) > 0 {
		since = known[len(known)-1].At
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	more, err := engine.Mishaps(ctx, since)
	if w.mishaps == nil {
		w.mishaps = map[*docker.Engine][]docker.Mishap{}
	}
	w.mishaps[engine] = append(known, more...)
	return err
}

func (w *Probation) judge(ctx context.Context, r release.Release, p roster.Pool, made []docker.Container) error {
	if r.Parts.Reverted != "" { // sluiced may have stopped before it asked for the rollback
		return w.revert(ctx, r, r.Parts.Reverted)
	}
	for _, c := range made {
		life := Life{
			Since: r.StartedAt, Down: c.Down(), OutOfMemory: c.OutOfMemory(),
			Worker:  slices.ContainsFunc(p.Workers, func(worker docker.Container) bool { return worker.ID() == c.ID() }),
			Mishaps: slices.DeleteFunc(slices.Clone(w.mishaps[c.Engine]), func(m docker.Mishap) bool { return m.Container != c.ID() }),
		}
		if life.Fault() == "" { // the engine's start can only excuse a fault, so it is not asked for without one
			continue
		}
		var err error
		if life.EngineStarted, err = c.Engine.StartedAt(ctx); err != nil {
			return err
		}
		if fault := life.Fault(); fault != "" {
			log, _ := c.LastLines(ctx) // some logging drivers cannot be read
			return errors.Join(w.saveLog(ctx, r, p, log), w.revert(ctx, r, c.Name()+" "+fault))
		}
	}
	return nil
}

// saveLog masks what was replayed, since with promotion: keep the container was the canary.
func (w *Probation) saveLog(ctx context.Context, r release.Release, p roster.Pool, log string) error {
	return w.Ledger.SaveLog(ctx, r.ID, w.Fleet.Mask(ctx, r.Service, p.Service.Routing, log))
}

// revert asks for one rollback. It leaves alone a release that is under way, which may be the fix.
func (w *Probation) revert(ctx context.Context, r release.Release, why string) error {
	later, err := w.Ledger.History(ctx, ledger.Filter{Services: []string{r.Service}})
	undoes := func(l release.Release) bool { return l.Request.Rollback && l.StartedAt.After(r.EndedAt) }
	if err != nil || slices.ContainsFunc(later, undoes) {
		return err
	}
	if at := slices.IndexFunc(later, func(l release.Release) bool { return l.Phase != release.Ended }); at >= 0 {
		entry := ledger.Saying(release.EventAlarm,
			fmt.Sprintf("%s. Release %s is under way, so nothing is rolled back yet. To go back now: sluice rollback %s",
				why, later[at].ID, r.Service))
		entry.Once = "crashes during " + later[at].ID
		return w.Ledger.Record(ctx, r, entry)
	}
	entry := ledger.Saying(release.EventReverted, fmt.Sprintf("rolling back after the promotion: %s", why))
	entry.Once = string(release.EventReverted)
	if err := w.Ledger.EditParts(ctx, r, func(p *release.Parts) { p.Reverted = why }, entry); err != nil {
		return err
	}
	req := release.Request{Service: r.Service, Rollback: true, Undoes: r.ID, Actor: "sluiced", Reason: plain.Clip(why, release.MaxText/4)}
	runID, _, err := w.Temporal.Start(ctx, req)
	if err != nil {
		return err
	}
	_, err = w.Ledger.Open(ctx, req.WorkflowID(), runID, req)
	return err
}
