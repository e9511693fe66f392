// Package watch gathers the evidence on a canary: it renews the guards' leases, runs the gates that sluiced
// judges itself, and stores each reading. What a reading means is for internal/bake to say.
package watch

import (
	"context"
	"time"

	"sluice/internal/bake"
	"sluice/internal/gateway/api"
	"sluice/internal/outside/promql"
	"sluice/internal/release"
	"sluice/internal/rollout"
	"sluice/internal/roster"
	"sluice/internal/timespan"
	"sluice/internal/watch/vitals"
)

// Watch watches a release in one state.
type Watch struct {
	rollout.Job
	// Prometheus is nil if none is configured.
	Prometheus *promql.Client
	Steering   bake.State

	memory  memory
	monitor vitals.Monitor
	// arms is the number of baseline, canary and control instances that the guards were last told of.
	arms [3]int
	// fired holds the gates whose firing this watch has recorded.
	fired []string
}

// Run takes readings until one is decisive or the time is up, and returns the last.
func (w *Watch) Run(ctx context.Context, limit time.Duration) (bake.Reading, error) {
	began := time.Now()
	if err := w.recall(ctx); err != nil {
		return bake.Reading{}, err
	}
	interval := time.Second
	if w.Fleet.Size() > 1 {
		interval /= 2
	}
	for last, wait := began, time.Duration(0); ; {
		asked := time.Now()
		o := w.observe(ctx, wait, interval)
		o.Elapsed, last = o.At.Sub(last), o.At
		reading := w.memory.Read(w.Steering, o, w.Progress)
		w.quoteLogs(ctx, reading.Progress.Gates)
		decisive := w.Steering.Decisive(reading)
		current, err := w.save(ctx, reading.Progress, decisive)
		if err != nil || !current {
			return reading, err
		}
		if decisive || time.Since(began) > limit {
			w.stopEarly(ctx, reading)
			return reading, nil
		}
		if o.Unreachable != nil {
			if err := timespan.Sleep(ctx, interval/2-time.Since(asked)); err != nil {
				return reading, err
			}
		} else if len(o.Blind) == 0 && !reading.Suspended && !reading.FellBack {
			w.rebalance(ctx)
		}
		wait = interval
		if left := reading.Progress.Bake - reading.Progress.Baked; left > 0 && !w.Steering.Idle() {
			wait = min(interval, left.Std()+50*time.Millisecond)
		}
	}
}

// observe waits for news from a guard, or for the time given, and then asks every source.
func (w *Watch) observe(ctx context.Context, wait, grace time.Duration) (o bake.Observation) {
	o.Guards, o.Unreachable = w.Fleet.Watch(ctx, w.Service, w.Epoch, wait, grace)
	o.At, o.Withheld = time.Now(), w.memory.Withheld
	w.ownGates(ctx, &o)
	if _, listed := w.Roster.Config().Services[w.Service]; !listed {
		o.Lost = release.End(release.Cancelled, "sluice.yaml no longer has a service named %s. The version is not blocked", w.Service)
	}
	return o
}

// stopEarly trips the guards for a reading that ends the release, so that stopping never waits for Temporal.
func (w *Watch) stopEarly(ctx context.Context, reading bake.Reading) {
	next, _ := bake.Next(w.Steering, reading)
	if next.Ending != nil {
		_, _ = w.StopTraffic(ctx, *next.Ending, false) // the workflow sees to it that every guard has tripped
	}
}

// rebalance keeps the share true when replicas come or go, since each has its own weight.
func (w *Watch) rebalance(ctx context.Context) {
	p := w.Roster.Latest(w.Service)
	arms := [3]int{len(roster.Fit(p.Baseline())), len(roster.Fit(p.Canaries)), len(roster.Fit(p.Controls))}
	percent, withheld := w.Steering.Percent, arms[0] > 0 && w.pausedForProcess()
	if withheld == w.memory.Withheld && (arms == w.arms || arms[0] == 0 || arms[1] == 0) {
		return
	}
	if withheld {
		percent = 0
	}
	w.mentionLostControl(ctx, p)
	if w.Split(ctx, p, w.Steering.Sequence, percent) == nil { // or the next reading tries again
		w.arms, w.memory.Withheld = arms, withheld
	}
}

// recall loads what earlier watches have counted, and applies what has been decided since.
func (w *Watch) recall(ctx context.Context) error {
	if err := w.memory.load(ctx, w.Job); err != nil {
		return err
	}
	afresh, resumed := w.memory.Follow(w.Steering)
	if afresh {
		w.memory.nextStep()
	}
	accepted := w.Steering.Accepted
	if !resumed || len(accepted) == 0 {
		return nil
	}
	for _, name := range accepted {
		w.memory.accept(name)
	}
	return w.Fleet.Resume(ctx, w.Service, api.Resume{Epoch: w.Epoch, Gates: accepted})
}
