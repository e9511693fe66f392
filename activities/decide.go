package activities

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"sluice/internal/fleet"
	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/ledger"
	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/roster"
	"sluice/internal/timespan"
)

// decide acts on a reading. What stops the canary comes first, then what holds it, and a pass last.
func (b *watcher) decide(ctx context.Context, guard api.GuardStatus, progress release.Progress, unreachable error) (Reading, error) {
	if guard.Trip != nil {
		return b.stop(ctx, fleet.EndingOf(*guard.Trip)), nil
	}
	if b.checkpoint.Containers.Lost != "" {
		return b.stop(ctx, release.End(release.Failed, "%s", b.checkpoint.Containers.Lost)), nil
	}
	if guard.FellBack {
		return Reading{Decision: FallBack}, nil
	}
	var paused []string
	for _, g := range progress.Gates {
		if g.Verdict != gate.Fail {
			continue
		}
		if g.Action == gate.Rollback {
			return b.stop(ctx, release.Fired(g.Name, g.Detail)), nil
		}
		if err := b.announce(ctx, g); err != nil {
			return Reading{}, err
		}
		if g.Action == gate.Pause {
			paused = append(paused, g.Name+" fired: "+g.Detail)
		}
	}
	switch maxWait := b.h.Plan.MaxWait.Or(release.DefaultMaxWait); {
	case guard.State == api.Lapsed:
		return Reading{Decision: Restart, Reason: "the guard's lease lapsed"}, nil
	case api.Is(unreachable, api.CodeNotFound), api.Is(unreachable, api.CodeStale), unreachable == nil && guard.Sequence < b.Sequence:
		return Reading{Decision: Restart, Reason: "a gateway lost its guard"}, nil
	case len(paused) > 0 && b.h.Phase != release.Paused:
		return Reading{Decision: Pause, Reason: strings.Join(paused, "; ")}, nil
	case b.Idle || len(paused) > 0:
	case progress.Passed():
		return Reading{Decision: Pass}, nil
	case b.checkpoint.Waited > maxWait:
		lacks := fmt.Sprintf("after waiting %s at %s, the step still needs %s",
			timespan.Duration(maxWait), plain.Percent(b.Percent), cmp.Or(strings.Join(progress.Needs, "; "), "its bake time"))
		if b.h.Plan.PauseIfInconclusive {
			return Reading{Decision: Pause, Reason: lacks}, nil
		}
		return b.stop(ctx, release.End(release.Inconclusive, "%s", lacks)), nil
	}
	return Reading{Decision: Undecided}, nil
}

// stop trips every guard without waiting for the workflow, unless the canary is all that can serve.
func (b *watcher) stop(ctx context.Context, ending *release.Ending) Reading {
	trip := fleet.TripFor(*ending, b.h.Epoch)
	trip.Automatic = trip.Automatic && len(roster.Fit(b.a.Roster.Latest(b.h.Service).Canaries)) > 0
	if status, err := b.a.Fleet.Trip(ctx, b.h.Service, trip); status.Trip == nil && api.Is(err, api.CodeLastVersion) {
		if !b.mentioned["last version"] {
			b.mentioned["last version"] = true
			b.a.Ledger.Mention(ctx, b.h.Release, release.EventPaused, lastVersion(b.h, *ending))
		}
		return Reading{Decision: Undecided}
	}
	return Reading{Decision: Stop, Ending: ending}
}

// announce records a gate that pauses or only notifies.
func (b *watcher) announce(ctx context.Context, g gate.Report) error {
	if b.mentioned[g.Name] {
		return nil
	}
	b.mentioned[g.Name] = true
	if g.Action == gate.Notify {
		event := release.Event{Kind: release.EventGate, Message: g.Name + " fired: " + g.Detail}
		if err := b.a.Ledger.Record(ctx, b.h.Release, ledger.Entry{Once: "gate " + g.Name, Event: event}); err != nil {
			return err
		}
	}
	return b.a.Ledger.Fire(ctx, b.h.Release, g)
}
