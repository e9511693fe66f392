package gateway

import (
	"log/slog"
	"time"

	"sluice/internal/gateway/api"
)

// evidenceEvery is how much of a guard's evidence a crash can lose.
const evidenceEvery = 5 * time.Second

// storeSoon is for what has already happened and cannot wait for the disk: a trip, or a new health state.
func (g *Gateway) storeSoon(name string) {
	g.mu.Lock()
	g.dirty[name] = true
	g.mu.Unlock()
	select {
	case g.flushSoon <- struct{}{}:
	default:
	}
}

func (g *Gateway) flushLoop() {
	ticker := time.NewTicker(evidenceEvery)
	defer ticker.Stop()
	failing := false
	for {
		evidence := false
		select {
		case <-g.background.Done():
			return
		case <-g.flushSoon:
		case <-ticker.C:
			evidence = true
		}
		g.writes.Lock()
		err := g.flush(evidence)
		g.writes.Unlock()
		if err != nil && !failing {
			slog.Error("the gateway serves on, but a restart would lose recent health states and evidence", "error", err)
		}
		failing = err != nil
	}
}

// flush stores the dirty services, and if asked those with new routes or a guard at work. The caller holds g.writes.
func (g *Gateway) flush(evidence bool) error {
	if !g.store.Locked() {
		return nil
	}
	g.mu.Lock()
	names := g.dirty
	g.dirty = map[string]bool{}
	g.mu.Unlock()
	if evidence {
		for _, s := range g.all() {
			// A canary that has neither traffic nor replays, as while it waits to be started, brings no evidence.
			v := s.View()
			judging := (v.State == api.Watching || v.State == api.Suspended) && (v.Conditions.Share > 0 || v.Spec.Replay.On())
			if s.Routes.Grown() || judging {
				names[s.Name] = true
			}
		}
	}

	err := g.apply(func(c *change) error {
		for name := range names {
			_, _ = c.existing(name) // it may have been deleted since
		}
		return nil
	})
	if err != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		for name := range names {
			g.dirty[name] = true
		}
	}
	return err
}
