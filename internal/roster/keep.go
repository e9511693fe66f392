package roster

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"sluice/internal/docker"
)

const (
	// relistEvery catches what no event announces, such as a gateway that has lost its state.
	relistEvery = 10 * time.Second
	// relistRate keeps hundreds of services from taxing Docker, by making the period longer.
	relistRate = 100 * time.Millisecond
	retryAfter = time.Second
	syncers    = 8
)

// Keep syncs every service at once, on each Docker event that concerns it, and from time to time,
// until ctx ends.
func (r *Roster) Keep(ctx context.Context) {
	var wg sync.WaitGroup
	slots := make(chan struct{}, syncers)
	for name := range r.services {
		wg.Go(func() { r.keepService(ctx, name, slots) })
	}
	for _, engine := range r.engines {
		wg.Go(func() { r.follow(ctx, engine) })
	}
	wg.Wait()
}

func (r *Roster) keepService(ctx context.Context, name string, slots chan struct{}) {
	period := max(relistEvery, relistRate*time.Duration(len(r.services)))
	for lastFailure := ""; ; {
		slots <- struct{}{}
		p, err := r.Sync(ctx, name)
		<-slots
		if err == nil {
			for _, stray := range p.Strays {
				err = errors.Join(err, stray.Stop(ctx), stray.Remove(ctx))
			}
		}
		wait, failure := period/2+rand.N(period/2), ""
		if err != nil {
			wait, failure = max(retryAfter, period/10), err.Error()
		}
		if failure != lastFailure && err != nil && ctx.Err() == nil {
			slog.Warn("cannot keep the gateway up to date; retrying", "service", name, "error", err)
		}
		lastFailure = failure
		select {
		case <-ctx.Done():
			return
		case <-r.services[name].wake:
		case <-time.After(wait):
		}
	}
}

func (r *Roster) follow(ctx context.Context, engine *docker.Engine) {
	for {
		_ = engine.Follow(ctx, func(event docker.Event) { // the syncs that follow report an engine that is down
			for name, s := range r.config.Services {
				composed := s.Compose.Service != "" && event.Labels[docker.ComposeService] == s.Compose.Service && event.Labels[docker.ComposeProject] == s.Compose.Project
				if composed || event.Labels[docker.LabelService] == name || slices.Contains(s.Containers, event.Name) {
					r.wake(name)
				}
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryAfter):
		}
		for name := range r.services { // events were missed
			r.wake(name)
		}
	}
}

func (r *Roster) wake(name string) {
	select {
	case r.services[name].wake <- struct{}{}:
	default:
	}
}
