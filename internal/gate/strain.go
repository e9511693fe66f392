package gate

import (
	"math"
	"time"
)

const (
	// strainLevel is the logarithm of the likelihood ratio at which traffic looks strained.
	strainLevel = 7
	// clearLevel is the same for deciding whether the old version shares the trouble.
	clearLevel = 4
	// After a Window, the strain must show again within this time and this many requests.
	recurWithin   = 30 * time.Second
	recurRequests = 600
)

// Rates are how often an event is bad when all is well, and when it clearly is not. The zero value judges nothing.
type Rates struct {
	Usual    float64 `json:"usual"`
	Strained float64 `json:"strained"`
}

// ErrorRates allows twice the rate of errors that was seen under the same load.
func ErrorRates(seen Counts) Rates {
	usual := max(0.005, 2*float64(seen.Bad+1)/float64(seen.Total+1))
	if usual > 0.3 {
		return Rates{}
	}
	return Rates{usual, max(0.05, 3*usual)}
}

// SlowRates are those of responses far slower than each of the Quantiles was under the same load.
var SlowRates = [len(Quantiles)]Rates{{0.6, 0.9}, {0.15, 0.5}, {0.05, 0.3}}

// weigh returns the logarithm of how much likelier the counts are under strain.
func (r Rates) weigh(c Counts) float64 {
	if r == (Rates{}) {
		return 0
	}
	return float64(c.Bad)*math.Log(r.Strained/r.Usual) + float64(c.Total-c.Bad)*math.Log((1-r.Strained)/(1-r.Usual))
}

// Strain watches traffic that has nothing beside it to compare with, by a cumulative sum. It asks
// for the evidence twice, a Window apart, so that one stall is not enough.
type Strain struct {
	level float64
	// Suspected is set from the first finding until the second comes or fails to.
	Suspected bool
	since     time.Duration
	// Seen counts the requests behind the findings.
	Seen  Counts
	later int64
}

// Observe reports whether the strain has lasted.
func (s *Strain) Observe(now time.Duration, rates Rates, c Counts) (lasted bool) {
	if !s.Suspected && s.level == 0 {
		s.Seen = Counts{}
	}
	s.Seen = s.Seen.Add(c)
	if s.Suspected && now-s.since < Window {
		return false
	}
	s.level = max(0, s.level+rates.weigh(c))
	s.later += c.Total
	switch found := s.level >= strainLevel; {
	case found && s.Suspected:
		return true
	case found:
		*s = Strain{Suspected: true, since: now, Seen: s.Seen}
	case s.Suspected && (now-s.since > Window+recurWithin || s.later > recurRequests) && s.level < strainLevel/2:
		*s = Strain{}
	}
	return false
}

// Shares decides whether traffic shows the strain, once there is enough of it to tell.
func (r Rates) Shares(c Counts) (strained, decided bool) {
	weight := r.weigh(c)
	return weight > 0, math.Abs(weight) >= clearLevel
}
