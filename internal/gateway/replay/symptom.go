package replay

import (
	"fmt"
	"net/http"
	"time"

	"sluice/internal/gate"
	"sluice/internal/plain"
)

// An answer is slow if it takes slowFactor times as long as the other, and slowMargin more.
const (
	slowFactor = 2
	slowMargin = 50 * time.Millisecond
	// maxSymptoms bounds the fields that one pair of answers can bring to trial.
	maxSymptoms = 32
)

// Pair is the two answers to one replay.
type Pair struct {
	Canary, Old Answer
	// Controlled is set if the old version's answer is the control's.
	Controlled bool
}

// symptom is one way in which an answer is worse than another. It holds nothing of either's content.
type symptom struct {
	gate string
	// what completes "the canary ...", but for figures that vary.
	what string
}

var (
	failure  = symptom{gate.ReplayErrors, "fails"}
	slowness = symptom{gate.ReplayLatency, "is slower"}
)

// symptoms lists the ways in which an answer is worse than a good one to the same request. Swapping the
// two gives those that count for the canary, so that neither arm is favoured.
func symptoms(r *Request, suspect, other Answer, controlled bool) (found []symptom) {
	switch {
	case !other.good(), suspect.Status == http.StatusTooManyRequests:
		return nil
	case suspect.Fails:
		return []symptom{failure}
	case suspect.Took > slowFactor*other.Took+slowMargin:
		found = append(found, slowness)
	}
	now, hasKind := suspect.Kind()
	was, _ := other.Kind()
	switch {
	case suspect.Late, !hasKind:
	case now != was && excusable(r, now, controlled):
	case now != was:
		found = append(found, symptom{gate.ReplayResponses, fmt.Sprintf("answers %s in place of %s", now, was)})
	case suspect.Malformed && other.Shape != nil:
		found = append(found, symptom{gate.ReplayResponses, "answers with JSON that does not parse"})
	default:
		lost := losses(other.Shape, suspect.Shape, "")
		for _, l := range lost[:min(len(lost), maxSymptoms)] {
			found = append(found, symptom{gate.ReplayResponses, l.String()})
		}
	}
	return found
}

// excusable knows the differences that a healthy release brings: files whose names hold a build's hash
// go, and a new process does not know the sessions of an old one. A control does not know them either.
func excusable(r *Request, kind gate.Kind, controlled bool) bool {
	signedOut := kind.Status == http.StatusUnauthorized || kind.Status == http.StatusForbidden || kind.Status/100 == 3
	return kind.Status == http.StatusNotFound && r.Hashed || signedOut && !controlled && r.HasCredentials()
}

func (l loss) String() string {
	name := "the field " + plain.Clip(l.field, 120)
	if l.field == "" {
		name = "its whole answer"
	}
	if l.now == 0 {
		return "lacks " + name
	}
	return fmt.Sprintf("has %s as %s in place of %s", name, l.now, l.was)
}

// describe adds the figures of the last pair that showed the symptom.
func (s symptom) describe(p Pair) string {
	switch {
	case s == slowness && p.Canary.Late:
		return fmt.Sprintf("takes over %s in place of %s", rounded(p.Canary.Took), rounded(p.Old.Took))
	case s == slowness:
		return fmt.Sprintf("takes %s in place of %s", rounded(p.Canary.Took), rounded(p.Old.Took))
	case s == failure && p.Canary.Status >= http.StatusInternalServerError:
		return fmt.Sprint("answers ", p.Canary.Status)
	case s == failure && p.Canary.Failed:
		return "breaks off or does not answer"
	}
	return s.what
}

func rounded(d time.Duration) time.Duration { return max(d.Round(time.Millisecond), time.Millisecond) }
