package process

import (
	"fmt"
	"slices"

	"sluice/internal/gate"
	"sluice/internal/gate/logline"
	"sluice/internal/plain"
)

const (
	mostTemplates = 64
	longestQuote  = 300
	// An arm loses a round by writing an error clearlyMore times as often as the other. The gate fails only if
	// the canary has written it farMore times as often over the whole release.
	clearlyMore, farMore = 2, 4
	// requestMemory is the share of the recent requests that each reading keeps.
	requestMemory = 0.9
)

// Logs fails when the canary keeps writing an error that the old version writes far less often.
type Logs struct {
	Templates []*template `json:"templates,omitempty"`
	// Seen counts the templates so far, dropped ones too.
	Seen int `json:"seen,omitempty"`
	// The requests of each arm: in all, and with the older ones fading.
	Requests [2]int64   `json:"requests"`
	Recent   [2]float64 `json:"recent"`
}

// The indexes of a pair of counts.
const canary, old = 0, 1

type template struct {
	logline.Template
	finding
	// Quote is an occurrence, from the canary if it has had one.
	Quote  string   `json:"quote"`
	Counts [2]int64 `json:"counts"`
	// Fair is how often the canary would have written it at the old version's rate.
	Fair float64 `json:"fair"`
	Duel duel    `json:"duel"`
	// Threshold rises with each new template, so that all of them together keep to alpha.
	Threshold float64 `json:"threshold"`
}

func (l *Logs) observe(r Reading) {
	round := map[*template][2]float64{}
	for arm, log := range []Log{r.CanaryLog, r.OldLog} {
		l.Requests[arm] += log.Requests
		l.Recent[arm] = requestMemory*l.Recent[arm] + float64(log.Requests)
		for _, event := range log.Errors {
			t := l.find(event.Template())
			if t.Quote == "" || arm == canary && t.Counts[canary] == 0 {
				t.Quote = plain.Clip(plain.Line(event.Quote), longestQuote)
			}
			t.Counts[arm]++
			counts := round[t]
			counts[arm]++
			round[t] = counts
		}
	}
	// An error may come with requests or with time, so the canary is allowed the larger of its two shares.
	odds := max(1, float64(r.CanaryLog.Instances)/float64(max(r.OldLog.Instances, 1)), (l.Recent[canary]+1)/(l.Recent[old]+1))
	against := control
	if r.FromBaseline {
		against = baseline
	}
	for t, counts := range round {
		fair := odds * counts[old]
		t.Fair += fair
		if worse := counts[canary] > clearlyMore*fair; worse || fair > clearlyMore*counts[canary] {
			t.Duel.record(worse, odds/(odds+1))
		}
		if t.Failure == "" && t.Duel.wealth() >= t.Threshold && float64(t.Counts[canary]) >= farMore*t.Fair {
			t.Failure = fmt.Sprintf("the canary logged this %d times in %d requests, and the %s %d times in %d: %s",
				t.Counts[canary], l.Requests[canary], against, t.Counts[old], l.Requests[old], t.Quote)
		}
	}
}

// find returns the template that another is like, and adds it if there is none.
func (l *Logs) find(like logline.Template) *template {
	if i := slices.IndexFunc(l.Templates, func(t *template) bool { return t.Alike(like) }); i >= 0 {
		return l.Templates[i]
	}
	if len(l.Templates) == mostTemplates {
		rarest := slices.MinFunc(l.Templates, func(a, b *template) int { return int(a.weight() - b.weight()) })
		l.Templates = slices.DeleteFunc(l.Templates, func(t *template) bool { return t == rarest })
	}
	l.Seen++
	t := &template{Template: like, Threshold: float64(l.Seen) * float64(l.Seen+1) / alpha}
	l.Templates = append(l.Templates, t)
	return t
}

// weight is how much would be lost by dropping the template.
func (t *template) weight() int64 {
	if t.Failure != "" {
		return 1 << 30
	}
	return t.Counts[canary] + t.Counts[old]
}

func (l *Logs) accept() {
	if t := l.worst(); t != nil {
		t.accept()
	}
}

// worst is the template to report: the first that has failed, or else the nearest to failing. Accepted ones come last.
func (l *Logs) worst() (worst *template) {
	rank := func(t *template) float64 {
		switch {
		case t.Accepted:
			return 0
		case t.Failure != "":
			return 2
		}
		return min(1, t.Duel.wealth()/t.Threshold)
	}
	for _, t := range l.Templates {
		if worst == nil || rank(t) > rank(worst) {
			worst = t
		}
	}
	return worst
}

func (l *Logs) report() gate.Report {
	report := gate.Report{
		Name: gate.Logs, Verdict: gate.Pass, Threshold: 1 / alpha, Detail: "no error is logged",
		Canary: gate.Counts{Total: l.Requests[canary]}, Baseline: gate.Counts{Total: l.Requests[old]},
	}
	t := l.worst()
	switch {
	case t == nil && l.Requests[canary] == 0:
		report.Detail = notChecked + "the canary has had no requests beside the old version"
		return report
	case t == nil:
		return report
	case t.Counts[old] == 0:
		report.Detail = fmt.Sprintf("too seldom to judge, but only the canary has logged: %s (%d×)", t.Quote, t.Counts[canary])
	default:
		report.Detail = "no error is logged far more often than by the old version"
	}
	report.Canary.Bad, report.Baseline.Bad = t.Counts[canary], t.Counts[old]
	report.Evidence, report.Threshold = min(t.Duel.wealth(), t.Threshold), t.Threshold
	return t.verdict(report)
}
