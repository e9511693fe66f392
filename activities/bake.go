package activities

import (
	"context"
	"slices"
	"time"

	"sluice/internal/bake"
	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/promql"
	"sluice/internal/release"
	"sluice/internal/rollout"
	"sluice/internal/roster"
	"sluice/internal/timespan"
)

// Watch asks for the canary to be watched at one share of traffic.
type Watch struct {
	Shift
	// Round rises each time a step begins or begins again. Bake time and requests add up within it.
	Round       int               `json:"round"`
	Bake        timespan.Duration `json:"bake"`
	MinRequests int64             `json:"minRequests"`
	// Idle keeps the gates armed while the release waits for an operator: nothing counts, and nothing passes.
	Idle bool `json:"idle,omitempty"`
	// Resumes counts the operator's resumes, each of which accepts the gates that had paused the release.
	Resumes int `json:"resumes,omitempty"`
	// For is how long to watch before reporting back with nothing decided.
	For timespan.Duration `json:"for"`
}

// Decision is what a watch has come to.
type Decision string

// The decisions.
const (
	Undecided Decision = "undecided"
	Pass      Decision = "pass"
	Pause     Decision = "pause"
	Stop      Decision = "stop"
	// Restart means that the canary went unwatched, so the step must begin again.
	Restart Decision = "restart"
	// FallBack means that most requests failed at 100%, so the last comparison must be repeated.
	FallBack Decision = "fall-back"
)

// Reading is the result of a watch.
type Reading struct {
	Decision Decision         `json:"decision"`
	Reason   string           `json:"reason,omitempty"`
	Ending   *release.Ending  `json:"ending,omitempty"`
	Progress release.Progress `json:"progress"`
}

// watcher is one watch in progress.
type watcher struct {
	a *Activities
	h rollout.Job
	Watch
	checkpoint checkpoint
	readAt     time.Time
	// split is the number of instances in each arm that the weights were set for.
	split     [2]int
	mentioned map[string]bool
}

// Bake renews the guard's lease and weighs the gates until there is something to decide.
func (a *Activities) Bake(ctx context.Context, w Watch) (Reading, error) {
	h, err := a.hold(ctx, w.Ref)
	if err != nil {
		return Reading{}, err
	}
	b := &watcher{a: a, h: h, Watch: w, readAt: time.Now(), mentioned: map[string]bool{}}
	if err := b.resume(ctx); err != nil {
		return Reading{}, err
	}
	interval := time.Second
	if a.Fleet.Size() > 1 {
		interval /= 2
	}
	for began, wait := time.Now(), time.Duration(0); ; {
		asked := time.Now()
		guards, unreachable := a.Fleet.Watch(ctx, h.Service, h.Epoch, wait, interval)
		// A watch that the workflow has dropped hears of it only at its next heartbeat, but the ledger shows it at once.
		if b.h, err = a.hold(ctx, w.Ref); err != nil || b.h.Phase != h.Phase || b.h.Step != h.Step || b.h.Percent != h.Percent {
			return Reading{Decision: Undecided}, err
		}
		reading, err := b.read(ctx, guards, unreachable)
		if err != nil || reading.Decision != Undecided || time.Since(began) > w.For.Std() {
			return reading, err
		}
		if unreachable != nil {
			if err := timespan.Sleep(ctx, interval/2-time.Since(asked)); err != nil {
				return reading, err
			}
		}
		if wait = interval; reading.Progress.Baked < w.Bake {
			wait = min(interval, (w.Bake-reading.Progress.Baked).Std()+50*time.Millisecond)
		}
	}
}

// read adds the latest counts, decides, and saves both.
func (b *watcher) read(ctx context.Context, guards []api.GuardStatus, unreachable error) (Reading, error) {
	guard, elapsed := bake.Combine(guards), time.Since(b.readAt)
	b.readAt = time.Now()
	own, blind := b.ownGates(ctx)
	if unreachable != nil {
		blind = append(blind, "an answer from every gateway: "+unreachable.Error())
	}
	if guard.BaselineDown && b.Percent < 100 {
		blind = append(blind, "a baseline instance that can serve")
	}
	b.count(guard, elapsed, unreachable == nil, len(blind) == 0)

	progress := b.h.Progress
	if len(guards) > 0 {
		progress = release.Progress{Baseline: guard.BaselineTraffic, Canary: guard.CanaryTraffic, Gates: slices.Concat(guard.Gates, own)}
	}
	progress.Baked, progress.Bake = timespan.Duration(b.checkpoint.Baked), b.Bake
	progress.Served, progress.MinRequests = b.checkpoint.Served, b.MinRequests
	progress.Needs = slices.Concat(blind, progress.Missing(func(name string) bool { return b.checkpoint.Queries[name] != nil && b.Percent < 100 }))
	if guard.State == api.Suspended {
		progress.Needs = append(progress.Needs, "the end of the canary's suspension")
	}

	reading, err := b.decide(ctx, guard, progress, unreachable)
	reading.Progress = progress
	if err != nil {
		return reading, err
	}
	if reading.Decision == Undecided && len(blind) == 0 && guard.State == api.Watching {
		b.rebalance(ctx)
	}
	return reading, b.save(ctx, progress, reading.Decision != Undecided)
}

// ownGates runs the gates that sluiced judges itself, and names the sources that did not answer.
func (b *watcher) ownGates(ctx context.Context) (reports []gate.Report, blind []string) {
	report, err := b.containerRule(ctx)
	if reports = append(reports, report); err != nil {
		blind = append(blind, "an answer from Docker: "+err.Error())
	}
	subject := promql.Subject{Service: b.h.Service, Baseline: b.h.Baseline.Name, Canary: b.h.Canary.Name, PlannedBake: b.h.Plan.BakeTime()}
	for _, query := range b.h.Settings.Queries {
		if b.h.Request.Rollback {
			break
		}
		report, reachable := b.a.Prometheus.Evaluate(ctx, query, subject, b.checkpoint.Queries[query.Name], time.Now())
		if reports = append(reports, report); !reachable && report.Action != gate.Notify {
			blind = append(blind, "an answer from Prometheus for "+query.Name)
		}
	}
	return reports, blind
}

// rebalance keeps the share true when replicas come or go, since each has its own weight.
func (b *watcher) rebalance(ctx context.Context) {
	p := b.a.Roster.Latest(b.h.Service)
	counts := [2]int{len(roster.Fit(p.Baseline())), len(roster.Fit(p.Canaries))}
	if counts != b.split && counts[0] > 0 && counts[1] > 0 && b.h.Split(ctx, p, b.Sequence, b.Percent) == nil { // the next reading tries again
		b.split = counts
	}
}
