package activities

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"go.temporal.io/sdk/activity"

	"sluice/internal/config"
	"sluice/internal/ledger"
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
	// ContainerTimeout is the longest that one container may take to start or to drain.
	ContainerTimeout timespan.Duration `json:"containerTimeout"`
	// Outage says that no baseline instance can serve.
	Outage bool `json:"outage,omitempty"`
	// Migrates and HasWorkers say which parts the release has.
	Migrates   bool `json:"migrates,omitempty"`
	HasWorkers bool `json:"hasWorkers,omitempty"`
}

// Preflight makes every check before anything has changed, and reports all that fail together.
func (a *Activities) Preflight(ctx context.Context, ref Ref) (Cleared, error) {
	h, err := a.hold(ctx, ref)
	if err != nil {
		return Cleared{}, err
	}
	found := a.Checker.Examine(ctx, h.Release)
	problems := strings.Join(found.Messages(release.Problem), "\n")
	if ctx.Err() != nil || found.Unreachable && activity.GetInfo(ctx).Attempt < preflightAttempts {
		return Cleared{}, errors.Join(ctx.Err(), errors.New(problems))
	}
	if problems != "" {
		return Cleared{}, release.End(release.Refused, "%s", problems)
	}
	if !found.Unchanged {
		err := errors.Join(a.Ledger.RaiseEpoch(ctx, h.Release, found.Epoch), a.Ledger.SetOriginals(ctx, h.Service, found.Originals))
		if err != nil {
			return Cleared{}, err
		}
	}
	if err := cmp.Or(a.Ledger.Freeze(ctx, h.ID, found.Settings), a.Ledger.Resolve(ctx, h.ID, found.Status)); err != nil {
		return Cleared{}, err
	}
	if found.Unchanged {
		return Cleared{}, release.End(release.Unchanged, "%s %s is already live", h.Service, found.Status.Baseline.Name)
	}
	// A release that was handed over comes through here again, and its migration must not look as if it had not run.
	if !h.Parts.Migrated() && (found.Parts.Migration != nil || len(found.Parts.Workers) > 0) {
		if err := a.Ledger.EditParts(ctx, h.Release, func(p *release.Parts) { *p = found.Parts }, ledger.Entry{}); err != nil {
			return Cleared{}, err
		}
	}
	for _, warning := range found.Messages(release.Warning) {
		h.Mention(ctx, release.EventWarning, warning)
	}
	c := cleared(found.Status, found.Parts, found.Settings)
	c.Outage = found.Outage
	return c, nil
}

func cleared(s release.Status, parts release.Parts, service config.Service) Cleared {
	return Cleared{
		Baseline: s.Baseline, Canary: s.Canary, Plan: s.Plan, Migrates: parts.Migration != nil, HasWorkers: len(service.Workers) > 0,
		ContainerTimeout: timespan.Duration(service.ReadyTime() + service.DrainTime()),
	}
}
