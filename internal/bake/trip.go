package bake

import (
	"cmp"

	"sluice/internal/gateway/api"
	"sluice/internal/plain"
	"sluice/internal/release"
)

// TripFor is the trip that carries out an ending. A guard keeps its first trip, which settles any race between endings.
func TripFor(e release.Ending, epoch int64) api.Trip {
	trip := api.Trip{Epoch: epoch, Gate: e.Gate, Reason: e.Detail, Actor: e.Actor, NoBlock: !e.Block, Automatic: !e.Manual}
	if e.Outcome != release.RolledBack {
		trip.Outcome, trip.Reason = e.Outcome, e.Reason
	}
	trip.Reason = plain.Clip(trip.Reason, release.MaxText)
	return trip
}

// EndingOf is what a trip means for its release.
func EndingOf(t api.Trip) *release.Ending {
	var ending *release.Ending
	switch {
	case t.Outcome != "" && t.Outcome != release.RolledBack:
		ending = release.End(t.Outcome, "%s", t.Reason)
	case t.Gate != "":
		ending = release.Fired(t.Gate, cmp.Or(t.Reason, "no detail"))
	default:
		ending = release.Aborted(release.Command{Actor: t.Actor, Reason: t.Reason})
	}
	ending.Actor, ending.Block = t.Actor, ending.Block && !t.NoBlock
	return ending
}
