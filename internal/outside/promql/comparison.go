package promql

import (
	"time"

	"github.com/prometheus/common/model"

	"sluice/internal/gate"
)

// aloneAfter is how long only the canary's counters may move before the baseline is taken to have
// no traffic. It is two of Prometheus's default scrape intervals.
const aloneAfter = 2 * time.Minute

// The answers of a comparison, in the order of its questions.
const (
	canaryBad = iota
	canaryTotal
	baselineBad
	baselineTotal
)

var answerNames = [...]string{"the canary's bad counter", "the canary's total", "the baseline's bad counter", "the baseline's total"}

// counters turns raw counter readings into samples. increase() would extrapolate, and invent events.
type counters struct {
	Last [len(answerNames)]reading `json:"last"`
	// Pending collects increases until both arms have some, since they are scraped at different moments.
	Pending    [len(answerNames)]int64 `json:"pending"`
	PendingFor time.Duration           `json:"pendingFor"`
	Alone      bool                    `json:"alone"`
	Clock      time.Duration           `json:"clock"`
	Comparison gate.Comparison         `json:"comparison"`
}

// reading holds each series' value by its fingerprint.
type reading map[string]int64

func (c *counters) judge(answers []model.Vector, s Subject, elapsed time.Duration) gate.Report {
	c.Comparison.Terms = gate.Terms{Alpha: gate.OtherAlpha, PlannedBake: s.PlannedBake}
	missing := ""
	for i, answer := range answers {
		why := flaw(answer)
		if why == "" || i == baselineBad && len(answer) == 0 {
			continue
		}
		missing = answerNames[i] + " " + why
		// A bad counter that is absent may just be yet to count. It cannot pass, but the rest can be weighed.
		if i != canaryBad || len(answer) > 0 {
			return c.report(missing)
		}
		missing += ": export it at zero, or add \"or vector(0)\""
	}
	c.Clock += elapsed
	c.read(answers)
	c.weigh(elapsed)
	c.Comparison.Advance(gate.Clock{Now: c.Clock, Watched: c.Clock, Settled: c.Clock})
	return c.report(missing)
}

// read adds the increases since the last reading, unless one of them cannot be known.
func (c *counters) read(answers []model.Vector) {
	pending, known := c.Pending, true
	for i, answer := range answers {
		next := reading{}
		for _, sample := range answer {
			id, value := sample.Metric.Fingerprint().String(), whole(float64(sample.Value))
			last, seen := c.Last[i][id]
			next[id] = value
			switch {
			case !seen && (i == canaryTotal || i == baselineTotal):
				// A new target's counters cover an unknown time.
				known = false
			case value >= last:
				pending[i] += value - last
			case sample.Metric[model.MetricNameLabel] != "":
				// The process restarted, and has counted this much since.
				pending[i] += value
			default:
				// A sum fell because one of its parts did.
				known = false
			}
		}
		c.Last[i] = next
	}
	if known {
		c.Pending = pending
	}
}

func (c *counters) weigh(elapsed time.Duration) {
	counts := func(bad, total int) gate.Counts {
		return gate.Counts{Bad: min(c.Pending[bad], c.Pending[total]), Total: c.Pending[total]}
	}
	canary, baseline := counts(canaryBad, canaryTotal), counts(baselineBad, baselineTotal)
	if canary.Total+baseline.Total > 0 {
		c.PendingFor += elapsed
	}
	switch {
	case canary.Total > 0 && baseline.Total > 0:
		share := float64(canary.Total) / float64(canary.Total+baseline.Total)
		c.Comparison.Observe(c.Clock, gate.Sample{Share: share, Canary: canary, Baseline: baseline})
	case c.PendingFor < aloneAfter:
		return
	}
	c.Alone = baseline.Total == 0
	c.Pending, c.PendingFor = [len(answerNames)]int64{}, 0
}

func (c *counters) report(missing string) gate.Report {
	r := c.Comparison.Report(c.Clock)
	switch {
	case r.Verdict == gate.Fail:
	case missing != "":
		r.Verdict, r.Detail = gate.NoEvidence, missing
	case r.Idle && c.Alone:
		r.Verdict, r.Detail = gate.Pass, "not compared: the baseline's counters are not moving"
	case r.Idle:
		r.Detail = "needs both arms' counters to move"
	}
	return r
}
