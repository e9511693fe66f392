package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/internal/bake"
	"sluice/internal/gateway/api"
	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

const (
	rehearsalPoll = 250 * time.Millisecond
	// rehearsalStall is how long a rehearsal may go without a replay, as it does while the app is under strain.
	rehearsalStall = 5 * time.Minute
)

// replayTerms asks for enough replays that a quiet service has its evidence when the shortest bake ends.
func (j Job) replayTerms(percent float64) api.ReplayTerms {
	plan := j.Plan
	if plan.Rehearsal == "" {
		return api.ReplayTerms{Off: j.Settings.Routing.Replay.On()}
	}
	terms := api.ReplayTerms{OnRequest: true, Requests: plan.Required(), Within: timespan.Duration(plan.HoldTime())}
	for i, step := range plan.Steps {
		if i == 0 || step.Bake < terms.Within {
			terms.Within = step.Bake
		}
	}
	full := func(step release.Step) bool { return step.Percent == 100 }
	if hold := percent == 100 && len(plan.Steps) > 0 && !slices.ContainsFunc(plan.Steps, full); hold {
		terms.Requests = 0
	}
	return terms
}

// Rehearse has every gateway replay its sample, and waits until they have. What they find is for the watch to report.
func (j Job) Rehearse(ctx context.Context) error {
	var replayed int64
	for moved := time.Now(); ; {
		guards, err := j.Fleet.Rehearse(ctx, j.Service, j.Epoch)
		guard := bake.Combine(guards)
		switch replays := guard.Replays; {
		case guard.State == api.Tripped:
			return bake.EndingOf(*guard.Trip)
		case api.Is(err, api.CodeNoReplay):
			return j.unrehearsed(ctx, "replay has been turned off")
		case guard.BaselineDown:
			return j.unrehearsed(ctx, "no baseline instance can serve")
		case time.Since(moved) > rehearsalStall:
			return j.unrehearsed(ctx, "for "+plain.Span(rehearsalStall)+" the app was under strain, or an instance could not be asked")
		case err != nil || replays == nil: // the watch reports a gateway that is away
		case replays.Rehearsed && replays.Canary.Total == 0:
			return j.unrehearsed(ctx, "since replay was turned on, the gateway has seen no GET or HEAD that the old version still answers")
		case replays.Rehearsed:
			j.Mention(ctx, release.EventNote, fmt.Sprintf("rehearsed on recent reads (%d), across their routes (%d)", replays.Canary.Total, replays.Routes))
			return nil
		case replays.Canary.Total > replayed:
			replayed, moved = replays.Canary.Total, time.Now()
		}
		if err := timespan.Sleep(ctx, rehearsalPoll); err != nil {
			return err
		}
	}
}

// unrehearsed ends a release that was only to be rehearsed, and lets any other go on to its steps.
func (j Job) unrehearsed(ctx context.Context, why string) error {
	if j.Plan.Rehearsal == release.RehearseOnly {
		return release.End(release.Inconclusive, "%s was not rehearsed: %s", j.Canary.Name, why)
	}
	j.Mention(ctx, release.EventWarning, j.Canary.Name+" was not rehearsed: "+why)
	return nil
}
