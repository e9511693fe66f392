package process

import (
	"math"

	"sluice/internal/gate"
)

// alpha is the chance that the logs gate, or the CPU gate, pauses a release whose arms behave alike.
const alpha = gate.OtherAlpha

// duel bets that the canary is the worse arm, round after round. A round counts once however much happens in it,
// so a burst is worth no more than one event. The value is the logarithm of the wealth, which starts at 1.
type duel float64

// record settles a round in which one arm was clearly worse. Between equal versions, that is the canary with
// at most the given chance.
func (d *duel) record(canaryWorse bool, chance float64) {
	// A lost round keeps this much of the wealth, and the odds for a won one are then fair.
	const kept = 0.1
	if canaryWorse {
		*d += duel(math.Log((1 - kept*(1-chance)) / chance))
	} else {
		*d += duel(math.Log(kept))
	}
}

// wealth is finite, so that it can be reported.
func (d duel) wealth() float64 { return math.Exp(min(float64(d), 100)) }
