package release

import (
	"errors"
	"fmt"
	"slices"
)

// Signal is an operator's instruction to a running release.
type Signal string

// The signals.
const (
	SignalPromote Signal = "promote"
	SignalAbort   Signal = "abort"
	SignalApprove Signal = "approve"
	SignalPause   Signal = "pause"
	SignalResume  Signal = "resume"
	SignalWeight  Signal = "weight"
)

// Signals lists every signal.
func Signals() []Signal {
	return []Signal{SignalAbort, SignalPromote, SignalApprove, SignalPause, SignalResume, SignalWeight}
}

// Command is a signal's payload. Only weight needs one.
type Command struct {
	Actor   string   `json:"actor,omitempty"`
	Reason  string   `json:"reason,omitempty"`
	Percent *float64 `json:"percent,omitempty"`
	NoBlock bool     `json:"noBlock,omitempty"`
}

// Validate checks the payload of a signal.
func (c Command) Validate(signal Signal) error {
	if signal == SignalWeight && (c.Percent == nil || !(*c.Percent >= 0 && *c.Percent <= 100)) {
		return errors.New(`weight needs a percent from 0 to 100, such as {"percent": 25}`)
	}
	return errors.Join(checkText("actor", c.Actor, MaxText), checkText("reason", c.Reason, MaxText))
}

var signalPhases = map[Signal][]Phase{
	SignalAbort:   {Queued, Preflight, Migrating, Starting, Baking, Paused, AwaitingApproval, Holding, Aborting},
	SignalPromote: {Baking, Paused, AwaitingApproval, Holding},
	SignalApprove: {AwaitingApproval},
	SignalPause:   {Baking, Holding},
	SignalResume:  {Paused},
	SignalWeight:  {Baking, Paused, AwaitingApproval},
}

// Accepts explains why a signal makes no sense at this point, or returns nil.
func (s Status) Accepts(signal Signal) error {
	switch phases, known := signalPhases[signal]; {
	case !known:
		return fmt.Errorf("%.60q is not a signal", signal)
	case signal == SignalWeight && s.Step > len(s.Plan.Steps) && s.Phase == Paused:
		return fmt.Errorf("%s is in its hold, which runs at 100%%. To take its traffic away: sluice abort %s", s.Canary.Name, s.Service)
	case slices.Contains(phases, s.Phase):
		return nil
	case signal == SignalAbort && s.Phase == Promoting:
		return fmt.Errorf("%s %s is committed and can no longer be aborted. To go back: sluice rollback %s",
			s.Service, s.Canary.Name, s.Service)
	default:
		return fmt.Errorf("%s does not apply while the release of %s is in phase %s", signal, s.Service, s.Phase)
	}
}
