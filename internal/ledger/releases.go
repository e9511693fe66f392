package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"sluice/internal/config"
	"sluice/internal/release"
)

const (
	briefFields = `id, service, workflow_id, run_id, request, phase, outcome, reason, baseline, canary, step, percent,
		started_at, ended_at, replaced, parts`
	selectReleases = `SELECT ` + briefFields + `, plan, progress, canary_log FROM releases `
)

func briefColumns(r *release.Release) []any {
	return []any{
		&r.ID, &r.Service, &r.WorkflowID, &r.RunID, asJSON(&r.Request), &r.Phase, &r.Outcome, &r.Reason,
		asJSON(&r.Baseline), asJSON(&r.Canary), &r.Step, &r.Percent, timeColumn{&r.StartedAt}, timeColumn{&r.EndedAt}, &r.Replaced,
		asJSON(&r.Parts),
	}
}

func releaseColumns(r *release.Release) []any {
	return append(briefColumns(r), asJSON(&r.Plan), asJSON(&r.Progress), &r.CanaryLog)
}

// Open records the release that a workflow run carries out, unless it is recorded already.
func (l *Ledger) Open(ctx context.Context, workflowID, runID string, req release.Request) (release.Release, error) {
	// A release that was handed over keeps the ID that its first run gave it.
	if r, err := one(ctx, l.reads, releaseColumns, selectReleases+`WHERE run_id = $1`, text(runID)); !errors.Is(err, ErrNotFound) {
		return r, err
	}
	id := release.ID(runID)
	err := l.change(ctx, req.Service, func(c change) error {
		_, err := exec(ctx, c, `INSERT INTO releases (id, service, workflow_id, run_id, request, phase, started_at, preview)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`,
			id, req.Service, text(workflowID), runID, asJSON(&req), release.Queued, now(), rand.Text())
		if err != nil {
			return err
		}
		queued := release.Event{Kind: release.EventQueued, Message: req.Summary() + " is queued", Actor: req.Actor}
		return l.addEvent(ctx, c, id, "queued", queued)
	})
	if err != nil {
		return release.Release{}, err
	}
	return l.Release(ctx, id)
}

// Release reads one release.
func (l *Ledger) Release(ctx context.Context, id string) (release.Release, error) {
	r, err := one(ctx, l.reads, releaseColumns, selectReleases+`WHERE id = $1`, text(id))
	if err != nil {
		return r, fmt.Errorf("release %.60q: %w", id, err)
	}
	return r, nil
}

// History lists releases, newest first: 20, unless the filter has a limit.
func (l *Ledger) History(ctx context.Context, f Filter) ([]release.Release, error) {
	f.Limit = cmp.Or(f.Limit, 20)
	clauses, args := f.newestBy("started_at")
	return all(ctx, l.reads, releaseColumns, selectReleases+clauses, args...)
}

// Unfinished lists the running and queued releases of a service, or of all if it is "", oldest first.
func (l *Ledger) Unfinished(ctx context.Context, service string) ([]release.Release, error) {
	if service == "" {
		return all(ctx, l.reads, releaseColumns, selectReleases+`WHERE ended_at = 0 ORDER BY service, started_at`)
	}
	return all(ctx, l.reads, releaseColumns, selectReleases+`WHERE ended_at = 0 AND service = $1 ORDER BY started_at`, text(service))
}

// Current returns the release that holds a service, or else the first in its queue.
func (l *Ledger) Current(ctx context.Context, service string) (release.Release, error) {
	r, err := one(ctx, l.reads, releaseColumns, selectReleases+`WHERE ended_at = 0 AND service = $1
		ORDER BY id = (SELECT holder FROM services WHERE name = $1) DESC, started_at LIMIT 1`, text(service))
	if err != nil {
		return r, fmt.Errorf("running release of %.60q: %w", service, err)
	}
	return r, nil
}

// Resolve stores what preflight has settled. Later activities trust only this, not their input.
func (l *Ledger) Resolve(ctx context.Context, id string, s release.Status) error {
	return l.change(ctx, s.Service, func(c change) error {
		if err := c.rememberVersion(ctx, s.Canary); err != nil {
			return err
		}
		_, err := exec(ctx, c, `UPDATE releases SET baseline = $2, canary = $3, plan = $4 WHERE id = $1 AND ended_at = 0`,
			id, asJSON(&s.Baseline), asJSON(&s.Canary), asJSON(&s.Plan))
		return err
	})
}

// Freeze stores the settings that a release keeps to its end, whatever happens to sluice.yaml.
func (l *Ledger) Freeze(ctx context.Context, id string, s config.Service) error {
	_, err := exec(ctx, l.writes, `UPDATE releases SET settings = $2 WHERE id = $1 AND ended_at = 0`, id, asJSON(&s))
	return err
}

// Frozen returns what Freeze stored, or nil.
func (l *Ledger) Frozen(ctx context.Context, id string) (*config.Service, error) {
	return one(ctx, l.reads, document[*config.Service], `SELECT settings FROM releases WHERE id = $1`, id)
}

// End closes a release with its last event, and frees the service. Only the first ending counts.
func (l *Ledger) End(ctx context.Context, r release.Release, outcome release.Outcome, reason, actor string) error {
	percent := 0.0
	if outcome == release.Promoted {
		percent = 100
	}
	return l.change(ctx, r.Service, func(c change) error {
		ended, err := exec(ctx, c, `UPDATE releases SET phase = $2, outcome = $3, reason = $4, percent = $5, ended_at = $6,
			checkpoint = '{}', settings = 'null' WHERE id = $1 AND ended_at = 0`,
			r.ID, release.Ended, outcome, text(reason), percent, now())
		if err != nil || !ended {
			return err
		}
		_, err = exec(ctx, c, `UPDATE services SET holder = '', holder_run = '' WHERE name = $1 AND holder = $2`, r.Service, r.ID)
		if err != nil {
			return err
		}
		r.Outcome = outcome
		last := release.Event{Kind: release.EventEnded, Message: r.State() + ": " + reason, Actor: actor, Percent: percent}
		return l.addEvent(ctx, c, r.ID, "ended", last)
	})
}

// SaveLog keeps a canary's last lines. A retry, which finds the container gone, leaves them alone.
func (l *Ledger) SaveLog(ctx context.Context, id, log string) error {
	_, err := exec(ctx, l.writes, `UPDATE releases SET canary_log = $2 WHERE id = $1 AND canary_log = ''`, id, text(log))
	return err
}

// PreviewSecret returns the value of X-Sluice-Preview that reaches a release's canary.
func (l *Ledger) PreviewSecret(ctx context.Context, id string) (string, error) {
	return one(ctx, l.reads, scalar[string], `SELECT preview FROM releases WHERE id = $1`, id)
}
