package activities

import (
	"context"

	"sluice/internal/bake"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/timespan"
	"sluice/internal/watch"
)

// Watching is the input of Watch.
type Watching struct {
	Ref
	State bake.State `json:"state"`
	// For is how long to watch before reporting back with nothing decided.
	For timespan.Duration `json:"for"`
}

// Watch renews the guard's lease and reads the gates until there is something to decide.
func (a *Activities) Watch(ctx context.Context, in Watching) (bake.Reading, error) {
	j, err := a.hold(ctx, in.Ref)
	if err != nil {
		return bake.Reading{}, err
	}
	w := &watch.Watch{Job: j, Prometheus: a.Checker.Prometheus, Steering: in.State}
	return w.Run(ctx, in.For.Std())
}

// CommitGuard passes the point of no return. It reports false if a guard needs more watching first.
func (a *Activities) CommitGuard(ctx context.Context, ref Ref) (committed bool, err error) {
	j, err := a.hold(ctx, ref)
	if err != nil {
		return false, err
	}
	return j.Commit(ctx)
}

// Stopped is what came of stopping the canary's traffic.
type Stopped struct {
	// Committed means that it is too late: the promotion must be finished.
	Committed bool `json:"committed,omitempty"`
	// Ending is the first cause that reached a guard, which may not be the one asked for.
	Ending release.Ending `json:"ending,omitzero"`
}

// StopTraffic succeeds once every guard has tripped.
func (a *Activities) StopTraffic(ctx context.Context, c Closing) (stopped Stopped, err error) {
	j, err := a.hold(ctx, c.Ref)
	if err != nil {
		return stopped, err
	}
	guard, err := j.StopTraffic(ctx, c.Ending, c.Uncommit)
	if err != nil || guard.State == api.Committed {
		return Stopped{Committed: err == nil}, err
	}
	stopped.Ending, err = watch.Close(ctx, j, guard)
	return stopped, err
}
