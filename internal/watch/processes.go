package watch

import (
	"context"
	"fmt"
	"slices"

	"sluice/internal/bake"
	"sluice/internal/gate"
	"sluice/internal/release"
	"sluice/internal/rollout"
	"sluice/internal/roster"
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

// mentionLostControl tells the operator if the control cannot serve.
func (w *Watch) mentionLostControl(ctx context.Context, p roster.Pool) {
	if len(p.Controls) > 0 && len(roster.Fit(p.Controls)) == 0 {
		w.Mention(ctx, release.EventWarning, rollout.NoControl(fmt.Errorf("%s cannot serve", p.Controls[0].Name())))
	}
}
