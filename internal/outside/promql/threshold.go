package promql

import (
	"fmt"

	"github.com/prometheus/common/model"

	"sluice/internal/gate"
)

// judgeThreshold counts breaches. A reading that is no evidence neither adds to them nor clears them.
func (st *State) judgeThreshold(q gate.Query, answers []model.Vector) gate.Report {
	r := gate.Report{Verdict: gate.NoEvidence, Evidence: float64(st.Breaches), Threshold: float64(q.Consecutive)}
	if q.Count != "" {
		if why := flaw(answers[1]); why != "" {
			r.Detail = "the count " + why
			return r
		}
		var samples float64
		for _, sample := range answers[1] {
			samples += float64(sample.Value)
		}
		r.Canary.Total = whole(samples)
		if r.Canary.Total < q.MinSamples {
			r.Detail = fmt.Sprintf("needs %d samples, and has %d", q.MinSamples, r.Canary.Total)
			return r
		}
	}

	switch breach, why := findBreach(q, answers[0]), flaw(answers[0]); {
	case breach != "":
		st.Breaches++
		r.Detail = fmt.Sprintf("%s, on reading %d of %d in a row", breach, st.Breaches, q.Consecutive)
		if st.Breaches >= q.Consecutive {
			r.Verdict = gate.Fail
		}
	case why != "":
		r.Detail = "the result " + why
	default:
		st.Breaches = 0
		r.Verdict, r.Detail = gate.Pass, within(q, answers[0])
	}
	r.Evidence = float64(st.Breaches)
	return r
}

func findBreach(q gate.Query, answer model.Vector) string {
	for i, sample := range answer {
		switch value := float64(sample.Value); {
		case flaw(answer[i:i+1]) != "":
		case q.Max != nil && value > *q.Max:
			return fmt.Sprintf("%.6g is above the maximum of %v", value, *q.Max)
		case q.Min != nil && value < *q.Min:
			return fmt.Sprintf("%.6g is below the minimum of %v", value, *q.Min)
		}
	}
	return ""
}

func within(q gate.Query, answer model.Vector) string {
	lowest, highest := answer[0].Value, answer[0].Value
	for _, sample := range answer {
		lowest, highest = min(lowest, sample.Value), max(highest, sample.Value)
	}
	if q.Max != nil {
		return fmt.Sprintf("%.6g is within the maximum of %v", float64(highest), *q.Max)
	}
	return fmt.Sprintf("%.6g is within the minimum of %v", float64(lowest), *q.Min)
}

func whole(value float64) int64 { return int64(min(max(value, 0), 1<<53)) }
