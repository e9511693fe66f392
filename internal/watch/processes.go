package watch

import (
	"context"
	"errors"
	"slices"
	"strings"

	"sluice/internal/bake"
	"sluice/internal/gate"
	"sluice/internal/release"
	"sluice/internal/rollout"
	"sluice/internal/roster"
	"sluice/internal/watch/vitals"
)

// processGates runs the gates on the canary's logs, memory and CPU.
func (w *Watch) processGates(ctx context.Context, o *bake.Observation) {
	if w.Steering.Step == 0 || w.Plan.LargestSplit() == 0 {
		return
	}
	job := w.Job
	job.Step, job.Percent = w.Steering.Step, w.Steering.Percent
	o.Gates = append(o.Gates, w.monitor.Poll(ctx, job, &w.memory.Vitals, w.memory.Baked)...)
	o.Usage = w.memory.Vitals.Usage
}

// pausedForProcess reports whether one of those gates has paused the release. A leak, for one, must not be fed meanwhile.
func (w *Watch) pausedForProcess() bool {
	return w.Steering.Paused && slices.ContainsFunc(w.memory.Vitals.Gates.Reports(w.Settings.Gates), func(g gate.Report) bool {
		return g.Verdict == gate.Fail && g.Action == gate.Pause
	})
}

// quoteLogs adds the canary's own errors to each failure that leaves the release running. Close does so for the others.
func (w *Watch) quoteLogs(ctx context.Context, gates []gate.Report) {
	quotes := map[string]string{}
	for i, g := range gates {
		if g.Verdict != gate.Fail || g.Action == gate.Rollback {
			continue
		}
		quote, known := w.memory.Quotes[g.Name]
		if !known {
			quote = vitals.Quote(ctx, w.Job, g)
		}
		quotes[g.Name], gates[i].Detail = quote, strings.TrimSuffix(g.Detail, quote)+quote
	}
	w.memory.Quotes = quotes
}

// mentionLostControl tells the operator if the control cannot serve.
func (w *Watch) mentionLostControl(ctx context.Context, p roster.Pool) {
	had := len(p.Controls) > 0 || w.arms[2] > 0
	if had && len(roster.Fit(p.Controls)) == 0 {
		w.Mention(ctx, release.EventWarning, rollout.NoControl(errors.New("it has stopped, or fails its health check")))
	}
}
