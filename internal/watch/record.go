package watch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"sluice/internal/bake"
	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/rollout"
	"sluice/internal/watch/vitals"
)

// save stores a reading, and reports false if this watch has been replaced. Points for the plots grow sparser
// as the release grows older, so that a day's bake has under a thousand.
func (w *Watch) save(ctx context.Context, progress release.Progress, last bool) (current bool, err error) {
	w.Progress = progress
	due := last || time.Since(w.memory.SampledAt) > max(900*time.Millisecond, time.Since(w.StartedAt)/100)
	if due {
		w.memory.SampledAt = time.Now()
	}
	checkpoint, err := json.Marshal(w.memory)
	if err != nil {
		return false, err
	}
	if current, err = w.Ledger.SaveProgress(ctx, w.ID, w.Steering.Watches, progress, checkpoint); err != nil || !current {
		return false, err
	}
	if due && w.Steering.Step > 0 {
		if err := w.Ledger.AddSample(ctx, w.ID, sample(w.Steering.Share(), progress)); err != nil {
			return false, err
		}
	}
	return true, w.recordFirings(ctx, progress.Gates)
}

// recordFirings keeps, for the review, each failure that does not end the release. It also announces those that only notify.
func (w *Watch) recordFirings(ctx context.Context, gates []gate.Report) error {
	for _, g := range gates {
		if g.Verdict != gate.Fail || g.Action == gate.Rollback || slices.Contains(w.fired, g.Name) {
			continue
		}
		if g.Action == gate.Notify {
			event := release.Event{Kind: release.EventGate, Message: g.Name + " fired: " + g.Detail}
			if err := w.Ledger.Record(ctx, w.Release, ledger.Entry{Once: "gate " + g.Name, Event: event}); err != nil {
				return err
			}
		}
		if err := w.Ledger.Fire(ctx, w.Release, g); err != nil {
			return err
		}
		w.fired = append(w.fired, g.Name)
	}
	return nil
}

// Close stores the last reading of a tripped guard and the gate that fired, if one did. It returns the
// guard's ending, with that gate's counts.
func Close(ctx context.Context, j rollout.Job, guard api.GuardStatus) (release.Ending, error) {
	ending := *bake.EndingOf(*guard.Trip)
	progress := j.Progress
	own := slices.DeleteFunc(slices.Clone(progress.Gates), func(old gate.Report) bool {
		return slices.ContainsFunc(guard.Gates, func(g gate.Report) bool { return g.Name == old.Name })
	})
	progress.Baseline, progress.Canary, progress.Gates = guard.BaselineTraffic, guard.CanaryTraffic, slices.Concat(guard.Gates, own)
	progress.Control, progress.Needs, progress.Deadline = guard.ControlTraffic, nil, time.Time{}
	if j.Step > 0 {
		if err := j.Ledger.AddSample(ctx, j.ID, sample(0, progress)); err != nil {
			return ending, err
		}
		if _, err := j.Ledger.SaveProgress(ctx, j.ID, ledger.LastWatch, progress, json.RawMessage("{}")); err != nil {
			return ending, err
		}
	}
	if ending.Gate == "" {
		return ending, nil
	}
	// An alert or a hook has no report of its own, so it is recorded with the arms' errors and requests.
	report := gate.Report{
		Name: ending.Gate, Tier: gate.Instant, Action: gate.Rollback, Verdict: gate.Fail, Detail: ending.Reason,
		Canary:   gate.Counts{Bad: progress.Canary.Errors, Total: progress.Canary.Requests},
		Baseline: gate.Counts{Bad: progress.Baseline.Errors, Total: progress.Baseline.Requests},
	}
	if i := slices.IndexFunc(progress.Gates, func(g gate.Report) bool { return g.Name == ending.Gate }); i >= 0 {
		report = progress.Gates[i]
		if report.Canary.Total > 0 && report.Name != gate.Container {
			ending.Reason += fmt.Sprintf(" (canary %s, baseline %s)", report.Canary, report.Baseline)
		}
	}
	ending.Reason += vitals.Quote(ctx, j, report)
	return ending, j.Ledger.Fire(ctx, j.Release, report)
}

func sample(percent float64, p release.Progress) release.Sample {
	s := release.Sample{At: time.Now().UTC(), Percent: percent, Baseline: p.Baseline, Canary: p.Canary, Evidence: map[string]float64{}}
	s.Control, s.Usage = p.Control, p.Usage
	for _, g := range p.Gates {
		if g.Tier == gate.Statistical {
			s.Evidence[g.Name] = release.EvidenceShare(g)
		}
	}
	return s
}
