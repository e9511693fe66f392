package gate

import "time"

// Clock tells a gate how far its release has come. Now and Settled share any fixed origin.
type Clock struct {
	Now time.Duration
	// Watched is the bake time of all steps so far.
	Watched time.Duration
	// Settled is a moment by which every baseline request then open has been counted.
	Settled time.Duration
	// PeriodEnd is the Watched at which sticky clients are next counted afresh, or 0 if there are none.
	PeriodEnd time.Duration
	// Controlled is set once the release has had a control.
	Controlled bool
}

// Latch turns a crossed threshold into a failure, but only once the baseline has had its say: in a
// shared outage the canary may fail at once while the baseline takes a minute to time out.
type Latch struct {
	Waiting bool          `json:"waiting,omitempty"`
	Since   time.Duration `json:"since,omitempty"`
	Failed  bool          `json:"failed,omitempty"`
	// Accepted is set from an operator's resume to the end of the step.
	Accepted bool `json:"accepted,omitempty"`
}

func (l *Latch) decided() bool { return l.Failed || l.Accepted }

// Fired reports whether the gate has failed.
func (l *Latch) Fired() bool { return l.Failed }

// Hold starts or ends the wait for the baseline, and fails the gate once that has settled.
func (l *Latch) Hold(clock Clock, over bool) {
	l.notice(clock.Now, over)
	l.settle(clock.Settled)
}

func (l *Latch) notice(now time.Duration, over bool) {
	over = over && !l.decided()
	if over && !l.Waiting {
		l.Since = now
	}
	l.Waiting = over
}

func (l *Latch) settle(settled time.Duration) {
	if l.Waiting && settled >= l.Since {
		*l = Latch{Failed: true}
	}
}

// AcceptedDetail is the detail of a gate that passes only because an operator resumed.
const AcceptedDetail = "failed, and an operator accepted that for this step"

const waitingDetail = "over its threshold; waiting for the baseline's open requests"
