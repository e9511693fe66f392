package guard

import (
	"fmt"
	"time"

	"sluice/internal/gate"
)

const (
	// At 100%, a response is slow past loadFactor times a quantile of the last split plus loadMargin.
	loadFactor = 2
	loadMargin = 250 * time.Millisecond

	// Trouble that lasts, or that comes with the load, is worth two points. A burst later in the hold
	// may be a stall, and is worth one. The canary is blamed at convictAt.
	withTheLoad = 10 * time.Second
	convictAt   = 4
)

// A symptom is slowness at one of the quantiles, or failing.
type symptom int

const failing = symptom(quantiles)

// loadGate watches the canary at 100%, where it can be compared only with what the same load did
// before. Trouble sends traffic back to the last split. If the old version is well there, and the
// trouble returns with the load, it is the canary's.
type loadGate struct {
	guard *Guard
	*loadCase
	strains [failing + 1]gate.Strain
	// stepStart is both versions' errors when the step began, and fullAt the time at which 100% did.
	stepStart gate.Counts
	fullAt    time.Duration
}

// loadCase is the gate's stored form.
type loadCase struct {
	gate.Latch
	// Limits and Errors are from the last split.
	Limits deadlines  `json:"limits,omitzero"`
	Errors gate.Rates `json:"errors,omitzero"`
	// Young holds the canary's own quantiles on a share.
	Young deadlines `json:"young,omitzero"`
	// Points adds up the episodes after which the old version was well.
	Points  int      `json:"points,omitempty"`
	Episode *episode `json:"episode,omitempty"`
	Detail  string   `json:"detail,omitempty"`
	// Seen and Old are the counts of the last episode.
	Seen gate.Counts `json:"seen,omitzero"`
	Old  gate.Counts `json:"old,omitzero"`
}

// An episode is trouble at 100% that the old version has yet to show that it does not share.
type episode struct {
	Symptom symptom    `json:"symptom"`
	Rates   gate.Rates `json:"rates"`
	Points  int        `json:"points"`
}

// limits returns the deadlines for requests at a share, if the gate wants them timed.
func (l *loadGate) limits(share float64) deadlines {
	if share >= 1 || l.Episode != nil {
		return l.Limits
	}
	return deadlines{}
}

func (l *loadGate) errorsSoFar() (both gate.Counts) {
	for side := range Control {
		both = both.Add(gate.Counts{Bad: l.guard.traffic[side].errors.Load(), Total: l.guard.traffic[side].requests.Load()})
	}
	return both
}

// remember takes what is usual from a split. The slower version sets the limits, since a young canary is not slowed by the load.
func (l *loadGate) remember(old, canary deadlines) {
	if l.Episode != nil || !gate.Comparable(l.guard.conditions.Share) {
		return
	}
	// After an episode, the canary's recent latencies hold the very trouble that is being looked for.
	if l.Detail == "" {
		l.Young = canary
	}
	for i := range l.Limits {
		l.Limits[i] = loadFactor*max(old[i], l.Young[i]) + loadMargin
	}
	l.Errors = gate.ErrorRates(l.errorsSoFar().Sub(l.stepStart))
}

func (l *loadGate) observe(s symptom, counts [2]gate.Counts) {
	g := l.guard
	if e := l.Episode; e != nil && e.Symptom == s {
		l.Old = l.Old.Add(counts[Baseline])
		if shared, decided := e.Rates.Shares(l.Old); decided {
			l.settle(shared)
		}
	}
	if g.conditions.Share < 1 || g.life.FellBack || !g.conditions.BaselineCanServe || l.Failed || l.Accepted {
		return
	}
	rates, what := l.Errors, "failed"
	if s != failing {
		rates, what = gate.SlowRates[s], "took over "+rounded(l.Limits[s]).String()
	}
	if strain := &l.strains[s]; strain.Observe(g.life.Now, rates, counts[Canary]) {
		l.fallBack(episode{s, rates, 2}, strain.Seen, what)
	}
}

// mostFailed opens an episode for the rule that has already sent traffic back.
func (l *loadGate) mostFailed(rule gate.Rule) {
	e := episode{failing, gate.Rates{Usual: 0.1, Strained: 0.5}, 1}
	if l.guard.life.Now-l.fullAt <= withTheLoad {
		e.Points = 2
	}
	if l.guard.life.Spec.Gates.Action(gate.FullLoad) == gate.Rollback {
		l.fallBack(e, gate.Counts{Bad: int64(rule.Count), Total: rule.OfLast}, "failed")
	}
}

func (l *loadGate) fallBack(e episode, seen gate.Counts, what string) {
	l.Seen, l.Old, l.strains = seen, gate.Counts{}, [failing + 1]gate.Strain{}
	l.Detail = fmt.Sprintf("at 100%%, %d of %d %s on the canary", seen.Bad, seen.Total, what)
	if l.guard.life.Spec.Gates.Action(gate.FullLoad) != gate.Rollback {
		l.Failed = true
		return
	}
	l.Episode, l.guard.life.FellBack, l.guard.life.FellBackFor = &e, true, l.Detail
}

func (l *loadGate) settle(shared bool) {
	if l.Points += l.Episode.Points; shared {
		l.Points = 0
	}
	l.Episode, l.Failed = nil, l.Points >= convictAt
}

func (l *loadGate) Advance(clock gate.Clock) {
	if l.guard.conditions.Share < 1 {
		l.fullAt, l.strains = clock.Now, [failing + 1]gate.Strain{}
	}
}

func (*loadGate) Suspects(time.Duration) bool { return false }

func (l *loadGate) Accept() { l.Latch, l.Points = gate.Latch{Accepted: true}, 0 }

func (l *loadGate) NextStep() { l.Accepted, l.stepStart = false, l.errorsSoFar() }

func (l *loadGate) Report(time.Duration) gate.Report {
	r := gate.Report{Tier: gate.Instant, Verdict: gate.Pass, Canary: l.Seen, Baseline: l.Old, Evidence: float64(l.Points), Threshold: convictAt}
	suspected := false
	for _, strain := range l.strains {
		suspected = suspected || strain.Suspected
	}
	switch {
	case l.Failed && l.Points >= convictAt:
		r.Verdict = gate.Fail
		r.Detail = fmt.Sprintf("%s, and then %d of %d on the baseline under the same load. The trouble came with the load each time",
			l.Detail, l.Old.Bad, l.Old.Total)
	case l.Failed:
		r.Verdict, r.Detail = gate.Fail, l.Detail
	case l.Accepted:
		r.Detail = gate.AcceptedDetail
	case l.Episode != nil && l.guard.conditions.Share < 1:
		r.Verdict, r.Detail = gate.NoEvidence, l.Detail+"; needs more traffic on the baseline to see whether that is well"
	case suspected:
		r.Verdict, r.Detail = gate.NoEvidence, "the canary has done worse at 100% than on a share; waiting to see whether that lasts"
	case l.Points > 0:
		r.Detail = l.Detail + ", and the baseline was well afterwards. If that happens again, the canary is to blame"
	default:
		r.Detail = "no sign of strain at 100%"
	}
	return r
}
