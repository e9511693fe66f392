package preflight

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/release"
	"sluice/internal/roster"
)

// parallelism is how many services the doctor examines at once.
const parallelism = 4

// Doctor checks the live system, and says what to do about each finding.
func (k *Checker) Doctor(ctx context.Context) []release.Finding {
	var c checklist
	if c.reached("ledger", k.Ledger.Ping(ctx)) {
		c.pass("ledger", "the ledger answers")
	}
	quickly, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if _, err := k.Temporal.CheckHealth(quickly, nil); err != nil {
		c.refuse("temporal", "Temporal does not answer, so releases can be stopped but not started: %v", err)
	} else {
		c.pass("temporal", "Temporal answers")
	}
	for _, sink := range k.Ledger.Sinks() {
		if waiting, _ := k.Ledger.Backlog(ctx, sink); waiting > 0 { // the ledger's failure is reported above
			c.warn("reporting", "%d updates are waiting for %s. If that lasts, the log of sluiced has the cause", waiting, sink)
		}
	}
	k.checkInstallation(ctx, &c)
	names := slices.Sorted(maps.Keys(k.Roster.Config().Services))
	if len(names) == 0 {
		c.warn("services", "sluice.yaml lists no services. To find them: sluiced init")
	}
	found := make([][]release.Finding, len(names))
	group := &errgroup.Group{}
	group.SetLimit(parallelism)
	for i, name := range names {
		group.Go(func() error { found[i] = k.diagnose(ctx, name); return nil })
	}
	_ = group.Wait() // none returns an error
	// A host or gateway that is down is one finding, not one for each service.
	for _, f := range slices.Concat(found...) {
		if !slices.Contains(c.findings, f) {
			c.findings = append(c.findings, f)
		}
	}
	var pools []roster.Pool
	for _, name := range names {
		pools = append(pools, k.Roster.Latest(name))
	}
	k.checkLeftBehind(ctx, &c, pools, false)
	return c.findings
}

func (k *Checker) diagnose(ctx context.Context, name string) []release.Finding {
	if k.Roster.Config().Services[name].Singleton {
		return nil
	}
	// A problem is confirmed by a fresh look, which may also mend it.
	if p, ok := k.Roster.Recall(ctx, name); ok {
		if found := k.diagnosePool(ctx, p, nil); !release.HasProblem(found) {
			return found
		}
	}
	p, err := k.Roster.Sync(ctx, name)
	return k.diagnosePool(ctx, p, err)
}

func (k *Checker) diagnosePool(ctx context.Context, p roster.Pool, syncErr error) []release.Finding {
	name, s := p.Name, p.Service
	e := &examination{Checker: k, req: release.Request{Service: name}}
	e.checkPermission(s)
	if e.checkService(ctx, p, syncErr) {
		e.checkQueries(ctx, s, "canary")
		e.checkWorkers(ctx)
		e.checkKept(ctx)
		e.checkEvidence()
		if e.pool.State.Drift != "" {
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
