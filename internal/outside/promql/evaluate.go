package promql

import (
	"context"
	"math"
	"time"

	"github.com/prometheus/common/model"

	"sluice/internal/gate"
)

// retryAfter shortens a long interval while the server is unreachable, since that time is not bake.
const retryAfter = 5 * time.Second

// State is what one gate remembers through one release. It starts as the zero value and survives encoding/json.
type State struct {
	AskedAt   time.Time   `json:"askedAt,omitzero"`
	Reachable bool        `json:"reachable,omitempty"`
	Report    gate.Report `json:"report,omitzero"`
	// Accepted is set from Resume to NextStep.
	Accepted bool     `json:"accepted,omitempty"`
	Breaches int      `json:"breaches,omitempty"`
	Counters counters `json:"counters,omitzero"`
}

// Resume accepts a failure whose action is pause, for the rest of the step.
func (st *State) Resume() {
	if st.Report.Verdict == gate.Fail && st.Report.Action == gate.Pause {
		st.Accepted, st.Breaches = true, 0
		st.Counters.Comparison.Accept()
		st.Report.Verdict, st.Report.Detail = gate.Pass, gate.AcceptedDetail
	}
}

// NextStep arms an accepted gate again, to be judged on new readings only.
func (st *State) NextStep() {
	if st.Accepted {
		st.Accepted, st.AskedAt = false, time.Time{}
		st.Counters = counters{Clock: st.Counters.Clock, Comparison: gate.Comparison{Bet: st.Counters.Comparison.Bet}}
	}
}

// Evaluate returns the gate's verdict, and asks the server only when the gate's interval has passed.
// A failure stands until Resume. Time in which reachable is false must not count as bake.
func (c *Client) Evaluate(ctx context.Context, q gate.Query, s Subject, st *State, now time.Time) (report gate.Report, reachable bool) {
	q = q.WithDefaults()
	interval, elapsed := q.Interval.Std(), now.Sub(st.AskedAt)
	if !st.Reachable {
		interval = min(interval, retryAfter)
	}
	if st.Report.Verdict == gate.Fail || st.Accepted || elapsed >= 0 && elapsed < interval {
		return st.Report, st.Reachable
	}

	answers, err := c.ask(ctx, q, s, now)
	switch {
	case err != nil:
		report = st.Report
		report.Verdict, report.Detail = gate.NoEvidence, err.Error()
	case q.Compares():
		report = st.Counters.judge(answers, s, min(max(elapsed, interval), 2*interval))
	default:
		report = st.judgeThreshold(q, answers)
	}
	report.Name, report.Tier, report.Action, report.Idle = q.Name, q.Tier, q.Action, false
	st.AskedAt, st.Reachable, st.Report = now, err == nil, report
	return report, st.Reachable
}

// flaw says why an answer is no evidence, if it is not.
func flaw(answer model.Vector) string {
	if len(answer) == 0 {
		return "is empty"
	}
	for _, sample := range answer {
		switch value := float64(sample.Value); {
		case sample.Histogram != nil:
			return "is a histogram"
		case math.IsNaN(value):
			return "is NaN"
		case math.IsInf(value, 0):
			return "is infinite"
		}
	}
	return ""
}
