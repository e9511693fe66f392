// Package gate turns counts from the two arms of a release into verdicts. It does no I/O.
package gate

import "fmt"

// Verdict is what a gate makes of the evidence so far.
type Verdict string

// The verdicts. Missing evidence is neither of the other two.
const (
	Pass       Verdict = "pass"
	Fail       Verdict = "fail"
	NoEvidence Verdict = "not-enough-evidence"
)

// Action is what happens when a gate fails.
type Action string

// The actions.
const (
	Rollback Action = "rollback"
	Pause    Action = "pause"
	Notify   Action = "notify"
)

// Tier separates gates that weigh evidence from rules that act on a few events.
type Tier string

// The tiers.
const (
	Statistical Tier = "statistical"
	Instant     Tier = "instant"
)

// Counts is a raw numerator and denominator for one arm.
type Counts struct {
	Bad   int64 `json:"bad"`
	Total int64 `json:"total"`
}

// Add returns the sum of two counts.
func (c Counts) Add(o Counts) Counts { return Counts{c.Bad + o.Bad, c.Total + o.Total} }

// Sub returns what has been counted since an earlier reading.
func (c Counts) Sub(earlier Counts) Counts {
	return Counts{c.Bad - earlier.Bad, c.Total - earlier.Total}
}

// Rate is the share that was bad, or 0 of nothing.
func (c Counts) Rate() float64 {
	if c.Total <= 0 {
		return 0
	}
	return min(1, float64(c.Bad)/float64(c.Total))
}

// String gives the raw figures: "9/212".
func (c Counts) String() string { return fmt.Sprintf("%d/%d", c.Bad, c.Total) }

// Report is one gate's verdict with the figures behind it.
type Report struct {
	Name     string  `json:"name"`
	Tier     Tier    `json:"tier"`
	Action   Action  `json:"action"`
	Verdict  Verdict `json:"verdict"`
	Canary   Counts  `json:"canary"`
	Baseline Counts  `json:"baseline"`
	// Control is the part of the old version's traffic that a fresh copy of it served.
	Control Counts `json:"control,omitzero"`
	// Route is the route that a failure is about, if it is about one.
	Route string `json:"route,omitempty"`
	// The gate fails when Evidence reaches Threshold. Both are finite.
	Evidence  float64 `json:"evidence"`
	Threshold float64 `json:"threshold"`
	// Detail says what fired, what is missing, or what a pass rules out.
	Detail string `json:"detail,omitempty"`
	// Idle marks a NoEvidence that comes only from a lack of traffic, so another gateway can answer instead.
	Idle bool `json:"idle,omitempty"`
	// Thin marks a NoEvidence that does not hold a step: nothing is wrong, but too little was seen to call it a pass.
	Thin bool `json:"thin,omitempty"`
}

// Progress is how far the gate has come towards failing, where 1 is all the way.
func (r Report) Progress() float64 {
	if r.Threshold <= 0 {
		return 0
	}
	return r.Evidence / r.Threshold
}

// Lacking reports whether a step must wait for the gate's verdict.
func (r Report) Lacking() bool { return r.Verdict == NoEvidence && !r.Thin && r.Action != Notify }

// Traffic is what one arm has served since the release began.
type Traffic struct {
	Requests int64 `json:"requests"`
	Errors   int64 `json:"errors"`
	// Recent latency quantiles, in milliseconds.
	P50 float64 `json:"p50Ms"`
	P95 float64 `json:"p95Ms"`
	P99 float64 `json:"p99Ms"`
}
