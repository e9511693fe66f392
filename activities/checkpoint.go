package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/promql"
)

// checkpoint is what a bake carries from one watch to the next, and through a crash.
type checkpoint struct {
	Round, Resumes int
	Sequence       int64
	Baked, Waited  time.Duration
	Served         int64
	// The guard's counts in this sequence when they were last added to those above.
	SeenWatched time.Duration
	SeenServed  int64
	SampledAt   time.Time
	Queries     map[string]*promql.State
	Containers  containerWatch
}

// resume loads the checkpoint, and brings it up to what the workflow has done since.
func (b *watcher) resume(ctx context.Context) error {
	saved, err := b.a.Ledger.Checkpoint(ctx, b.ID)
	if err != nil {
		return err
	}
	c := &b.checkpoint
	c.Queries = map[string]*promql.State{}
	if err := json.Unmarshal(saved, c); err != nil {
		return err
	}
	for _, query := range b.h.Settings.Queries {
		c.Queries[query.Name] = cmp.Or(c.Queries[query.Name], &promql.State{})
	}
	if c.Round != b.Round {
		c.Round, c.Baked, c.Waited, c.Served = b.Round, 0, 0, 0
		for _, state := range c.Queries {
			state.NextStep()
		}
	}
	if c.Sequence != b.Sequence {
		c.Sequence, c.SeenWatched, c.SeenServed = b.Sequence, 0, 0
	}
	if c.Resumes != b.Resumes {
		c.Resumes, c.Waited, c.Containers.Fault = b.Resumes, 0, ""
		for _, state := range c.Queries {
			state.Resume()
		}
		return b.a.Fleet.Resume(ctx, b.h.Service, b.h.Epoch)
	}
	return nil
}

// count adds what the guard has seen since the last reading. Time without evidence is waiting, not bake.
func (b *watcher) count(guard api.GuardStatus, elapsed time.Duration, answered, sighted bool) {
	c := &b.checkpoint
	var watched time.Duration
	var served int64
	if answered && guard.Sequence == b.Sequence {
		watched, served = max(0, guard.Watched.Std()-c.SeenWatched), max(0, guard.Served-c.SeenServed)
		c.SeenWatched, c.SeenServed = guard.Watched.Std(), guard.Served
	}
	if len(b.h.Settings.Queries) > 0 { // nothing asked Prometheus while sluiced was away
		watched = min(watched, elapsed+time.Second)
	}
	if b.Idle {
		return
	}
	if !sighted {
		watched = 0
	}
	baked := min(watched, b.Bake.Std()-c.Baked)
	c.Baked, c.Served = c.Baked+baked, c.Served+served
	if baked == 0 && b.Percent > 0 {
		c.Waited += elapsed
	}
}
