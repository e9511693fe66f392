package activities

import (
	"context"
	"errors"
	"strings"

	"go.temporal.io/sdk/activity"

	"sluice/internal/config"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// preflightAttempts lets a dropped connection pass without refusing a release.
const preflightAttempts = 4

// Cleared is what preflight has settled.
type Cleared struct {
	Baseline release.Version `json:"baseline"`
	Canary   release.Version `json:"canary"`
	Plan     release.Plan    `json:"plan"`
	// Patience is the longest that one container may take to start or to drain.
	Patience   timespan.Duration `json:"patience"`
	RestoreURL string            `json:"restoreUrl,omitempty"`
}

// Preflight makes every check before anything has changed, and reports all that fail together.
func (a *Activities) Preflight(ctx context.Context, ref Ref) (Cleared, error) {
	h, err := a.hold(ctx, ref)
	if err != nil {
		return Cleared{}, err
	}
	e := a.examine(ctx, h.ID, h.Request, func(note string) { a.mention(ctx, h.Release, release.EventNote, note) })
	var problems []string
	for _, f := range e.findings {
		if f.Severity == release.Problem {
			problems = append(problems, f.Message)
		}
	}
	if ctx.Err() != nil || e.unreachable && activity.GetInfo(ctx).Attempt < preflightAttempts {
		return Cleared{}, errors.Join(ctx.Err(), errors.New(strings.Join(problems, "\n")))
	}
	status := release.Status{Service: h.Service, Baseline: e.pool.State.Live, Canary: e.canary, Plan: e.plan}
	if len(problems) > 0 {
		return Cleared{}, release.End(release.Refused, "%s", strings.Join(problems, "\n"))
	}
	if e.unchanged() {
		status.Canary = status.Baseline
	} else if err := errors.Join(a.Ledger.RaiseEpoch(ctx, h.Release, e.epoch), a.Ledger.SetOriginals(ctx, h.Service, e.originals)); err != nil {
		return Cleared{}, err
	}
	if err := a.Ledger.Resolve(ctx, h.ID, status); err != nil {
		return Cleared{}, err
	}
	if e.unchanged() {
		return Cleared{}, release.End(release.Unchanged, "%s %s is already live", h.Service, status.Baseline.Name)
	}
	for _, f := range e.findings {
		if f.Severity == release.Warning {
			a.mention(ctx, h.Release, release.EventWarning, f.Message)
		}
	}
	return cleared(status, h.service), nil
}

func cleared(s release.Status, service config.Service) Cleared {
	return Cleared{s.Baseline, s.Canary, s.Plan, timespan.Duration(service.ReadyTime() + service.DrainTime()), service.RestoreURL}
}

// DryRun makes preflight's checks. It pulls the image, and changes nothing else.
func (a *Activities) DryRun(ctx context.Context, req release.Request) ([]release.Finding, error) {
	if _, err := a.Config.Service(req.Service); err != nil {
		return nil, err
	}
	e := a.examine(ctx, "dry-run-"+req.Service, req, func(string) {})
	if e.unchanged() {
		e.pass("version", "%s %s is already live, so the release would change nothing", req.Service, e.pool.State.Live.Name)
	}
	if ahead, err := a.Ledger.Current(ctx, req.Service); err == nil {
		e.warn("queue", "release %s of %s is running, and would come first", ahead.ID, ahead.Label())
	}
	return e.findings, nil
}
