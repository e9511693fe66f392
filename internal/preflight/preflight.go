// Package preflight checks a request before anything changes and settles what its canary will run. The dry
// run and the doctor make the same checks.
package preflight

import (
	"context"

	"sluice/internal/config"
	"sluice/internal/outside/promql"
	"sluice/internal/outside/temporal"
	"sluice/internal/release"
	"sluice/internal/rollout"
)

// Checker looks at the live system.
type Checker struct {
	rollout.Systems
	Temporal *temporal.Client
	// Prometheus is nil if none is configured.
	Prometheus *promql.Client
}

// Result is what preflight has found and settled.
type Result struct {
	Findings []release.Finding
	// Unreachable is set if a problem may pass, so that another try is worth while.
	Unreachable bool
	// Unchanged is set if the version is live already.
	Unchanged bool
	// Status holds the versions and the plan.
	Status release.Status
	// Settings are the service's, as they were checked.
	Settings config.Service
	Parts    release.Parts
	// Outage says that no baseline instance can serve.
	Outage bool
	// Epoch is the newest that any gateway has seen.
	Epoch int64
	// Originals is what the owner had set each variable to before a release changed it.
	Originals map[string]*string
}

// Messages lists the findings of one severity.
func (r Result) Messages(severity release.Severity) (messages []string) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			messages = append(messages, f.Message)
		}
	}
	return messages
}

// Examine makes every check of a release, and pulls its image.
func (k *Checker) Examine(ctx context.Context, r release.Release) Result {
	e := k.examine(ctx, r.ID, r.Request, func(note string) { k.Ledger.Mention(ctx, r, release.EventNote, note) })
	e.storeSettings(ctx)
	status := release.Status{Service: r.Service, Baseline: e.pool.State.Live, Canary: e.canary, Plan: e.plan}
	if e.unchanged() {
		status.Canary = status.Baseline
	}
	return Result{
		Findings: e.findings, Unreachable: e.unreachable, Unchanged: e.unchanged(), Status: status, Epoch: e.epoch, Originals: e.originals,
		Settings: e.pool.Service, Outage: e.outage, Parts: e.parts(),
	}
}

// DryRun makes preflight's checks. It pulls the image, and changes nothing else.
func (k *Checker) DryRun(ctx context.Context, req release.Request) ([]release.Finding, error) {
	if _, err := k.Roster.Config().Service(req.Service); err != nil {
		return nil, err
	}
	e := k.examine(ctx, "dry-run-"+req.Service, req, func(string) {})
	if e.unchanged() {
		e.pass("version", "%s %s is already live, so the release would change nothing", req.Service, e.pool.State.Live.Name)
	}
	if ahead, err := k.Ledger.Current(ctx, req.Service); err == nil {
		e.warn("queue", "release %s of %s is running, and would come first", ahead.ID, ahead.Label())
	}
	return e.findings, nil
}
