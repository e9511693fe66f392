package docker

import (
	"context"
	"sync"
	"time"
)

// Hundreds of containers that start or stop at once starve everything on their host, the gateway too.
const (
	changesAtOnce = 4
	// launchesAtOnce is lower, so that releases under way finish before more begin.
	launchesAtOnce = 2
	// stopTurn and longestTurn keep a container that is slow to stop, or a call that hangs, from holding up the rest.
	stopTurn    = 3 * time.Second
	longestTurn = 30 * time.Second
)

// queue lets as many callers work at once as it has room for, in the order that they came.
type queue chan struct{}

// do waits for a turn, which ends with the work or after a limit.
func (q queue) do(ctx context.Context, limit time.Duration, work func() error) error {
	select {
	case q <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	end := sync.OnceFunc(func() { <-q })
	defer end()
	defer time.AfterFunc(limit, end).Stop()
	return work()
}

// InTurn queues the launch of a container that can wait.
func (e *Engine) InTurn(ctx context.Context, launch func() error) error {
	return e.launches.do(ctx, longestTurn, launch)
}
