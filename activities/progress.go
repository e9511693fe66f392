package activities

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/rollout"
)

// save stores the reading and the checkpoint. Points for the plots grow sparser as the release grows
// older, so that a day's bake has under a thousand.
func (b *watcher) save(ctx context.Context, progress release.Progress, last bool) error {
	if last || time.Since(b.checkpoint.SampledAt) > max(900*time.Millisecond, time.Since(b.h.StartedAt)/100) {
		b.checkpoint.SampledAt = time.Now()
		if err := b.a.Ledger.AddSample(ctx, b.ID, sample(b.Percent, progress)); err != nil {
			return err
		}
	}
	checkpoint, err := json.Marshal(b.checkpoint)
	if err != nil {
		return err
	}
	return b.a.Ledger.SaveProgress(ctx, b.ID, progress, checkpoint)
}

// saveLastReading stores the guard's counts as they stood when traffic stopped.
func (a *Activities) saveLastReading(ctx context.Context, h rollout.Job, guard api.GuardStatus) error {
	if h.Step == 0 {
		return nil
	}
	progress := h.Progress
	own := slices.DeleteFunc(slices.Clone(progress.Gates), func(old gate.Report) bool {
		return slices.ContainsFunc(guard.Gates, func(g gate.Report) bool { return g.Name == old.Name })
	})
	progress.Baseline, progress.Canary, progress.Gates, progress.Needs = guard.BaselineTraffic, guard.CanaryTraffic, slices.Concat(guard.Gates, own), nil
	if err := a.Ledger.AddSample(ctx, h.ID, sample(0, progress)); err != nil {
		return err
	}
	return a.Ledger.SaveProgress(ctx, h.ID, progress, json.RawMessage("{}"))
}

func sample(percent float64, p release.Progress) release.Sample {
	s := release.Sample{At: time.Now().UTC(), Percent: percent, Baseline: p.Baseline, Canary: p.Canary, Evidence: map[string]float64{}}
	for _, g := range p.Gates {
		if g.Tier == gate.Statistical {
			s.Evidence[g.Name] = release.EvidenceShare(g)
		}
	}
	return s
}
