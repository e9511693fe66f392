package release

import (
	"cmp"
	"fmt"
)

// Ending is why a release stops short of promotion. It travels as an error up to the one exit path.
type Ending struct {
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason"`
	// Gate names the gate, alert or hook that fired, if one did.
	Gate string `json:"gate,omitempty"`
	// Detail is what the gate found or the operator said, of which Reason makes a sentence.
	Detail string `json:"detail,omitempty"`
	Actor  string `json:"actor,omitempty"`
	Block  bool   `json:"block,omitempty"`
	// Manual is set for an operator's abort, which alone may stop the last version that can serve.
	Manual bool `json:"manual,omitempty"`
}

func (e *Ending) Error() string { return e.Reason }

// End makes an ending that blocks nothing.
func End(outcome Outcome, format string, args ...any) *Ending {
	return &Ending{Outcome: outcome, Reason: fmt.Sprintf(format, args...)}
}

// Fired is the ending for a gate that has failed.
func Fired(gate, detail string) *Ending {
	return &Ending{Outcome: RolledBack, Gate: gate, Detail: detail, Reason: gate + " fired: " + detail, Block: true}
}

// Aborted is the ending that an operator asks for.
func Aborted(c Command) *Ending {
	reason := "aborted"
	if c.Actor != "" {
		reason += " by " + c.Actor
	}
	if c.Reason != "" {
		reason += ": " + c.Reason
	}
	return &Ending{Outcome: RolledBack, Reason: reason, Detail: c.Reason, Actor: c.Actor, Block: !c.NoBlock, Manual: true}
}

// Cause is the gate that fired or, if none did, the outcome.
func (e *Ending) Cause() string { return cmp.Or(e.Gate, string(e.Outcome)) }

// NotEnforced tells operators that an ending has not been carried out, because the canary is all that can serve.
func (e *Ending) NotEnforced(service, canary string) string {
	return fmt.Sprintf("%s should be stopped (%s), but no baseline instance can serve, so it stays. "+
		"Restore the baseline, or run: sluice abort %s",
		canary, e.Cause(), service)
}
