package roster

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"sluice/internal/config"
	"sluice/internal/outside/docker"
)

const (
	// relistEvery catches what no event announces, such as a gateway that has lost its state.
	relistEvery = 10 * time.Second
	// relistRate keeps hundreds of services from taxing Docker, by making the period longer.
	relistRate = 300 * time.Millisecond
	retryAfter = time.Second
	syncers    = 8
)

// Keep syncs every service at once, on each Docker event that concerns it, and from time to time,
// until ctx ends.
func (r *Roster) Keep(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, engine := range r.engines {
		wg.Go(func() { r.follow(ctx, engine) })
	}
	wg.Go(func() { r.fleet.Follow(ctx, r.Wake, r.wakeAll) })
	slots := make(chan struct{}, syncers)
	for kept := map[string]*entry{}; ; {
		entries := r.entries()
		for name, e := range entries {
			if kept[name] != e {
				wg.Go(func() { r.keepService(ctx, name, e, slots) })
			}
		}
		kept = entries
		select {
		case <-ctx.Done():
			return
		case <-r.reloaded:
		}
	}
}

func (r *Roster) keepService(ctx context.Context, name string, e *entry, slots chan struct{}) {
	for lastFailure := ""; r.entry(name) == e; {
		period := max(relistEvery, relistRate*time.Duration(len(r.Config().Services)))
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
		case <-e.wake:
		case <-time.After(wait):
		}
	}
}

func (r *Roster) follow(ctx context.Context, engine *docker.Engine) {
	for {
		_ = engine.Follow(ctx, func(event docker.Event) { // the syncs that follow report an engine that is down
			for name, e := range r.entries() {
				if s, err := r.known(name); err == nil && concerns(event, name, s) {
					nudge(e.wake)
				}
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryAfter):
		}
		r.wakeAll() // events were missed
	}
}

// Wake has a service synced soon.
func (r *Roster) Wake(name string) {
	if e := r.entry(name); e != nil {
		nudge(e.wake)
	}
}

func (r *Roster) wakeAll() {
	for _, e := range r.entries() {
		nudge(e.wake)
	}
}

func concerns(event docker.Event, name string, s config.Service) bool {
	if event.Labels[docker.LabelService] == name {
		return true
	}
	if len(s.Containers) > 0 {
		return slices.Contains(s.Containers, event.Name) || slices.Contains(s.Workers, event.Name)
	}
	composed := event.Labels[docker.ComposeService]
	return event.Labels[docker.ComposeProject] == s.Compose.Project && (composed == s.Compose.Service || slices.Contains(s.Workers, composed))
}
