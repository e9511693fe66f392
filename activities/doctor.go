package activities

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/release"
	"sluice/internal/roster"
)

// Doctor checks the live system, and says what to do about each finding.
func (a *Activities) Doctor(ctx context.Context) []release.Finding {
	var c checklist
	if c.reached("ledger", a.Ledger.Ping(ctx)) {
		c.pass("ledger", "the ledger answers")
	}
	quickly, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if _, err := a.Temporal.CheckHealth(quickly, nil); err != nil {
		c.refuse("temporal", "Temporal does not answer, so releases can be stopped but not started: %v", err)
	} else {
		c.pass("temporal", "Temporal answers")
	}
	for _, sink := range a.Ledger.Sinks {
		if waiting, _ := a.Ledger.Backlog(ctx, sink); waiting > 0 { // the ledger's failure is reported above
			c.warn("reporting", "%d updates are waiting for %s. If that lasts, the log of sluiced has the cause", waiting, sink)
		}
	}
	names := slices.Sorted(maps.Keys(a.Config.Services))
	if len(names) == 0 {
		c.warn("services", "sluice.yaml lists no services. To find them: sluiced init")
	}
	found := make([][]release.Finding, len(names))
	group := &errgroup.Group{}
	group.SetLimit(parallelism)
	for i, name := range names {
		group.Go(func() error { found[i] = a.diagnose(ctx, name); return nil })
	}
	_ = group.Wait() // none returns an error
	// A host or gateway that is down is one finding, not one for each service.
	for _, f := range slices.Concat(found...) {
		if !slices.Contains(c.findings, f) {
			c.findings = append(c.findings, f)
		}
	}
	return c.findings
}

func (a *Activities) diagnose(ctx context.Context, name string) []release.Finding {
	if a.Config.Services[name].Singleton {
		return nil
	}
	// A problem is confirmed by a fresh look, which may also mend it.
	if p, ok := a.Roster.Recall(ctx, name); ok {
		if found := a.diagnosePool(ctx, p, nil); !release.HasProblem(found) {
			return found
		}
	}
	p, err := a.Roster.Sync(ctx, name)
	return a.diagnosePool(ctx, p, err)
}

func (a *Activities) diagnosePool(ctx context.Context, p roster.Pool, syncErr error) []release.Finding {
	name, s := p.Name, p.Service
	e := &examination{a: a, req: release.Request{Service: name}}
	e.checkPermission(s)
	if e.checkService(ctx, p, syncErr) {
		e.checkQueries(ctx, s, "canary")
		if e.checkEvidence(); e.pool.State.Drift != "" {
			e.warn("drift", "%s", e.pool.State.Drift)
		}
	}
	for i, f := range e.findings {
		if f.Check != "infrastructure" {
			e.findings[i].Check = name + ": " + f.Check
		}
	}
	return e.findings
}
