package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"sluice/internal/bake"
	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// WatchBaseline raises an alarm if the old version starts to fail after the migration, and then returns. The gates
// cannot see that: a baseline that fails only makes the canary look better.
func (j Job) WatchBaseline(ctx context.Context) error {
	var aftermath bake.Aftermath
	for { // until the migration is about to start
		memo, err := j.Ledger.Memo(ctx, aftermathMemo, j.ID)
		if err == nil && json.Unmarshal([]byte(memo), &aftermath) == nil {
			break
		}
		if err := cmp.Or(err, timespan.Sleep(ctx, 250*time.Millisecond)); err != nil {
			return err
		}
	}
	for {
		if counts, serving, err := j.baselineCounts(ctx); err == nil { // the watch of the canary reports a gateway that is away
			if harm := aftermath.Add(counts, serving); harm != "" {
				j.Mention(ctx, release.EventAlarm, fmt.Sprintf(
					"THE OLD VERSION IS FAILING SINCE THE MIGRATION: %s %s. An abort will not cure that. If %s is sound: sluice promote %s",
					j.Baseline.Name, harm, j.Canary.Name, j.Service))
				return nil
			}
		}
		if err := timespan.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// aftermathMemo holds how the baseline stood just before the migration.
const aftermathMemo = "before-migration"

func (j Job) noteBaseline(ctx context.Context) error {
	counts, serving, err := j.baselineCounts(ctx)
	if err != nil {
		return err
	}
	_, errorRate, err := j.Fleet.Traffic(ctx, j.Service)
	if err != nil {
		return err
	}
	// A quiet minute may miss errors that the version has always had.
	// Finite numbers always encode.
	encoded, _ := json.Marshal(bake.Aftermath{Usual: max(errorRate, counts.Rate()), Served: serving, Last: counts})
	return j.Ledger.SetMemo(ctx, aftermathMemo, j.ID, string(encoded))
}

// baselineCounts sums what the baseline's instances have answered, and reports whether any of them can serve.
func (j Job) baselineCounts(ctx context.Context) (counts gate.Counts, serving bool, err error) {
	statuses, err := j.Fleet.Services(ctx, j.Service)
	for _, status := range statuses {
		counts = counts.Add(status.Answered[j.Baseline.Name])
		for _, in := range status.Instances {
			serving = serving || in.Version == j.Baseline.Name && (in.Health == api.Healthy || in.Health == api.Degraded)
		}
	}
	return counts, serving, err
}
