package gate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/internal/timespan"
)

// maxRuleCount bounds the events that a rule remembers.
const maxRuleCount = 1000

// Rule fires on Count responses with an outcome: among the last OfLast, or within a time, or, with
// neither, in the whole release.
type Rule struct {
	Outcome string            `json:"outcome" koanf:"outcome"`
	Count   int               `json:"count" koanf:"count"`
	OfLast  int64             `json:"ofLast,omitempty" koanf:"of_last"`
	Within  timespan.Duration `json:"within,omitempty" koanf:"within"`
}

func (r Rule) validate() error {
	switch {
	case r.Outcome == "":
		return errors.New("a rule has no outcome: name the X-Sluice-Outcome value that it counts")
	case r.Count < 1 || r.Count > maxRuleCount:
		return fmt.Errorf("%q has count %d: use 1 to %d", r.Outcome, r.Count, maxRuleCount)
	case r.OfLast != 0 && r.Within != 0:
		return fmt.Errorf("%q has both of_last and within: keep one", r.Outcome)
	case r.OfLast != 0 && r.OfLast < int64(r.Count):
		return fmt.Errorf("%q can never see %d of the last %d: raise of_last", r.Outcome, r.Count, r.OfLast)
	}
	return nil
}

// String reads like "3 within 1m".
func (r Rule) String() string {
	switch {
	case r.OfLast != 0:
		return fmt.Sprintf("%d of the last %d", r.Count, r.OfLast)
	case r.Within != 0:
		return fmt.Sprintf("%d within %s", r.Count, r.Within)
	}
	return fmt.Sprint(r.Count)
}

// Hit is a canary response that a rule counts. Serial numbers all canary responses, so the rule
// need not be told of the good ones.
type Hit struct {
	At     time.Duration `json:"at"`
	Serial int64         `json:"serial"`
}

// Tripwire applies a Rule to one release.
type Tripwire struct {
	Rule Rule `json:"-"`
	Latch
	Recent   []Hit `json:"recent,omitempty"`
	Canary   int64 `json:"canary"`
	Baseline int64 `json:"baseline"`
}

// Hit counts a canary response with the rule's outcome.
func (t *Tripwire) Hit(hit Hit) {
	t.Canary++
	if t.Waiting || t.decided() {
		return
	}
	t.Recent = slices.DeleteFunc(append(t.Recent, hit), func(old Hit) bool {
		return t.Rule.OfLast != 0 && hit.Serial-old.Serial >= t.Rule.OfLast ||
			t.Rule.Within != 0 && hit.At-old.At > t.Rule.Within.Std()
	})
	if t.Baseline > 0 {
		t.Recent = nil
	}
	t.notice(hit.At, len(t.Recent) >= t.Rule.Count)
}

// Excuse counts a baseline response with the outcome. The rule assumes that there are none, so it stands down.
func (t *Tripwire) Excuse() {
	t.Baseline++
	t.Waiting = false
}

// Advance fails the rule if the baseline has settled without showing the outcome.
func (t *Tripwire) Advance(clock Clock) { t.settle(clock.Settled) }

// Suspects reports whether the rule has been met and waits for the baseline.
func (t *Tripwire) Suspects(time.Duration) bool { return t.Waiting }

// Accept lets a failure stand for the rest of the step.
func (t *Tripwire) Accept() { t.Latch, t.Recent = Latch{Accepted: true}, nil }

// NextStep arms an accepted rule again.
func (t *Tripwire) NextStep() { t.Accepted = false }

// Clone returns a copy that shares no memory.
func (t Tripwire) Clone() Tripwire {
	t.Recent = slices.Clone(t.Recent)
	return t
}

// Report gives the verdict. The caller fills in the name, the action and the totals.
func (t *Tripwire) Report(time.Duration) Report {
	r := Report{
		Tier: Instant, Verdict: Pass, Canary: Counts{Bad: t.Canary}, Baseline: Counts{Bad: t.Baseline},
		Evidence: float64(len(t.Recent)), Threshold: float64(t.Rule.Count),
	}
	switch {
	case t.Failed:
		r.Verdict, r.Detail = Fail, "the canary reached the limit of "+t.Rule.String()
	case t.Accepted:
		r.Detail = AcceptedDetail
	case t.Waiting:
		r.Verdict, r.Detail = NoEvidence, waitingDetail
	case t.Baseline > 0:
		r.Detail = "the baseline shows this outcome too, so the errors gate decides"
	default:
		r.Detail = "under the limit of " + t.Rule.String()
	}
	return r
}
