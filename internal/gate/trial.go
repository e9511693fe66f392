package gate

import (
	"fmt"
	"time"
)

// Trial asks whether one sort of bad event is the canary's doing. The canary must be worse than
// the old version and, where the trial has a control and so does the release, worse than that too.
type Trial struct {
	// Old compares with all of the old version's traffic over the whole release. A sticky client counts once.
	Old *Comparison `json:"old"`
	// Recent, if set, compares sticky clients alone, afresh in each period. It finds a regression
	// that begins after Old has counted most of them.
	Recent *Comparison `json:"recent,omitempty"`
	// Control, if set, compares with a fresh copy of the old version.
	Control *Comparison `json:"control,omitempty"`

	controlled bool
}

func (t *Trial) each(do func(*Comparison)) {
	for _, c := range [...]*Comparison{t.Old, t.Recent, t.Control} {
		if c != nil {
			do(c)
		}
	}
}

// Advance places the stakes that have come due, and fails the comparisons whose baseline has settled.
func (t *Trial) Advance(clock Clock) {
	t.controlled = clock.Controlled && t.Control != nil
	t.Old.Advance(clock)
	if t.controlled {
		t.Control.Advance(clock)
	}
	if t.Recent != nil && clock.PeriodEnd > 0 {
		clock.Watched = max(clock.Watched, clock.PeriodEnd) // a period's stake is placed as it begins
		t.Recent.Advance(clock)
	}
}

// WorseThanOld reports whether the first half of the case is made.
func (t *Trial) WorseThanOld() bool { return t.Old.Failed || t.Recent != nil && t.Recent.Failed }

func (t *Trial) oldSuspects(now time.Duration) bool {
	return t.Old.Suspects(now) || t.Recent != nil && t.Recent.Suspects(now)
}

// Fired reports whether the canary is to blame.
func (t *Trial) Fired() bool { return t.WorseThanOld() && (!t.controlled || t.Control.Failed) }

// Suspects reports whether the canary should get no traffic while the trial makes up its mind.
func (t *Trial) Suspects(now time.Duration) bool {
	if !t.controlled {
		return !t.Fired() && t.oldSuspects(now)
	}
	return !t.Fired() && (t.WorseThanOld() || t.oldSuspects(now)) && (t.Control.Failed || t.Control.Suspects(now))
}

// Doubts reports whether the canary is suspected, or has yet to live down a burst.
func (t *Trial) Doubts(now time.Duration) (doubts bool) {
	t.each(func(c *Comparison) { doubts = doubts || !c.decided() && c.Doubts(now) })
	return doubts
}

// Accept lets a failure stand for the rest of the step.
func (t *Trial) Accept() { t.each((*Comparison).Accept) }

// NextStep keeps the evidence, but the new step needs traffic of its own to pass.
func (t *Trial) NextStep() { t.each((*Comparison).NextStep) }

// Forget drops the evidence, so that only later stakes and events count.
func (t *Trial) Forget() { t.each((*Comparison).Forget) }

// Standing returns the evidence and threshold of the comparison that has furthest to go.
func (t *Trial) Standing() (evidence, threshold float64) {
	evidence, threshold = t.Old.Bet.Wealth.sum(), t.Old.Terms.threshold()
	if t.controlled {
		evidence = min(evidence, t.Control.Bet.Wealth.sum()*threshold/t.Control.Terms.threshold())
	}
	return evidence, threshold
}

// Deciding returns the comparison whose evidence several gateways pool.
func (t *Trial) Deciding() *Comparison {
	if t.controlled {
		return t.Control
	}
	return t.Old
}

// Clone returns a copy that shares no memory.
func (t Trial) Clone() Trial {
	for _, c := range [...]**Comparison{&t.Old, &t.Recent, &t.Control} {
		if *c != nil {
			*c = new((*c).Clone())
		}
	}
	return t
}

// Report gives the verdict. The caller fills in the name and the action.
func (t *Trial) Report(now time.Duration) Report {
	r := t.Old.Report(now)
	if t.Recent != nil && !t.Old.decided() {
		recent := t.Recent.Report(now)
		if recent.Progress() > r.Progress() {
			r.Evidence, r.Threshold = recent.Evidence, recent.Threshold
		}
		if t.Recent.Failed {
			r.Verdict, r.Idle, r.Detail = Fail, false, Worse(r.Canary, r.Baseline)
		} else if t.Recent.Suspects(now) {
			r.Verdict, r.Idle, r.Detail = NoEvidence, false, recent.Detail
		}
	}
	if t.controlled && !t.Old.Accepted {
		t.weighControl(now, &r)
	}
	return r
}

// weighControl turns a finding against the old version into one that allows for the canary's youth.
func (t *Trial) weighControl(now time.Duration, r *Report) {
	duel := t.Control.Report(now)
	r.Control = duel.Baseline
	if duel.Progress() < r.Progress() {
		r.Evidence, r.Threshold = duel.Evidence, duel.Threshold
	}
	if !t.WorseThanOld() && !t.oldSuspects(now) {
		return
	}
	rates := fmt.Sprintf("%s on the canary against %s on the baseline and %s on the control",
		Percent(duel.Canary.Rate()), Percent(r.Baseline.Rate()), Percent(duel.Baseline.Rate()))
	switch leaning := duel.Canary.Rate() > duel.Baseline.Rate()+0.25 && duel.Evidence > 10; {
	case t.Fired():
		r.Detail = rates
	case t.Suspects(now), leaning:
		r.Verdict, r.Detail = NoEvidence, rates+"; needs more traffic to tell that from chance"
	case duel.Idle:
		r.Verdict, r.Idle, r.Detail = NoEvidence, true, "worse than the baseline; needs traffic on the control to tell whether youth explains that"
	default:
		r.Verdict, r.Detail = Pass, "behind the baseline, but not shown to be worse than a fresh copy of it: "+rates
	}
}
