package api

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"sluice/internal/plain"
	"sluice/internal/release"
)

// A guard keeps its first trip, so the trip is what settles a race between endings. Endings other
// than a rollback travel in it with their outcome as the gate's name.
var outcomesAsGates = []release.Outcome{release.Cancelled, release.Failed, release.Inconclusive}

// TripFor is the trip that carries out an ending.
func TripFor(e release.Ending, epoch int64) Trip {
	trip := Trip{Epoch: epoch, Gate: e.Gate, Actor: e.Actor, NoBlock: !e.Block, Automatic: !e.Manual, Reason: e.Reason}
	if e.Outcome != release.RolledBack {
		trip.Gate = "(" + string(e.Outcome) + ")"
	}
	for len(trip.Reason) > release.MaxText {
		trip.Reason = plain.Clip(trip.Reason, utf8.RuneCountInString(trip.Reason)*9/10)
	}
	return trip
}

// Ending is what a trip means for its release.
func (t Trip) Ending() *release.Ending {
	outcome := release.Outcome(strings.Trim(t.Gate, "()"))
	if string(outcome) != t.Gate && slices.Contains(outcomesAsGates, outcome) {
		return &release.Ending{Outcome: outcome, Reason: t.Reason, Actor: t.Actor}
	}
	ending, opening := release.Aborted(release.Command{Actor: t.Actor, Reason: t.Reason}), "aborted"
	if t.Gate != "" {
		ending, opening = release.Fired(t.Gate, cmp.Or(t.Reason, "no detail")), t.Gate+" fired"
	}
	if strings.HasPrefix(t.Reason, opening) {
		ending.Reason = t.Reason
	}
	ending.Actor, ending.Block = t.Actor, !t.NoBlock
	return ending
}
