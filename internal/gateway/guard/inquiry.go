package guard

import (
	"fmt"
	"slices"
	"time"

	"sluice/internal/gate"
)

// maxTrials bounds one gate's trials. Later ones would have too small a stake to matter.
const maxTrials = 2048

// An inquiry is a statistical gate: a trial over all requests, one for each route that has had a bad event, or both.
type inquiry struct {
	guard   *Guard
	overall *gate.Trial
	// terms are those of the routes' trials, with the α that they share. Youth is set if a control must agree.
	terms gate.Terms
	youth bool

	accepted bool
	// opened counts the routes' trials, and tried holds their questions.
	opened int
	tried  []*question
	// known is how many routes the service had when the first trial opened.
	known int
	// active holds those that need the clock. The rest catch up when they are next bet on.
	active []*question
	fired  *question
}

// open gives a question a trial, which may be one that was stored.
func (in *inquiry) open(q *question, stored gate.Trial) {
	terms := in.terms
	terms.Alpha *= gate.RoutePart(q.place, in.known)
	q.trial = &gate.Trial{Old: resume(stored.Old, terms)}
	if in.youth {
		q.trial.Control = resume(stored.Control, terms)
	}
	in.tried = append(in.tried, q)
	in.activate(q)
}

func resume(stored *gate.Comparison, terms gate.Terms) *gate.Comparison {
	var c gate.Comparison
	if stored != nil {
		c = stored.Clone()
	}
	c.Terms = terms
	return &c
}

func (in *inquiry) activate(q *question) {
	q.activeUntil = in.guard.life.Now + gate.Window + 2*time.Second
	if !q.active {
		q.active, in.active = true, append(in.active, q)
	}
}

// score bets on what a question has counted. Good responses alone can wait until they are due.
func (in *inquiry) score(q *question, split Split, due bool) {
	if !due && q.bad.read() == q.scored.bad {
		return
	}
	gained := q.gain()
	offended := gained.lone != perArm{} || gained.few != perArm{}
	if !q.asked.Load() || in.accepted || q.trial == nil && (!offended || in.opened >= maxTrials) {
		return
	}
	if in.opened == 0 {
		in.known = in.guard.knownRoutes()
	}
	if q.trial == nil {
		q.place = in.opened
		in.opened++
		in.open(q, gate.Trial{})
	}
	q.trial.Advance(in.guard.clock(-1))
	q.bet(in.guard.life.Now, q.trial, split, gained)
	if offended || q.trial.Doubts(in.guard.life.Now) {
		in.activate(q)
	}
}

func (in *inquiry) Advance(clock gate.Clock) {
	if in.overall != nil {
		in.overall.Advance(clock)
	}
	in.active = slices.DeleteFunc(in.active, func(q *question) bool {
		q.trial.Advance(clock)
		if in.fired == nil && q.trial.Fired() {
			in.fired = q
		}
		q.active = clock.Now < q.activeUntil || q.trial.Doubts(clock.Now)
		return !q.active
	})
}

func (in *inquiry) Fired() bool { return in.fired != nil || in.overall != nil && in.overall.Fired() }

func (in *inquiry) Suspects(now time.Duration) bool {
	return in.overall != nil && in.overall.Suspects(now) || slices.ContainsFunc(in.active, func(q *question) bool { return q.trial.Suspects(now) })
}

func (in *inquiry) doubts(now time.Duration) bool { return in.overall.Doubts(now) || in.Suspects(now) }

// writeOff counts the baseline's requests that were never answered as failures, for the trials that suspect the canary.
func (in *inquiry) writeOff(now time.Duration, s gate.Sample) {
	for _, c := range [...]*gate.Comparison{in.overall.Old, in.overall.Recent} {
		if c.Doubts(now) {
			c.Observe(now, s)
		}
	}
	s.Baseline.Total = s.Baseline.Bad
	for _, q := range in.active {
		// The requests' routes are not known, and a long poll elsewhere must not clear this one.
		if canary, _, _ := q.counts(); q.trial.Suspects(now) && s.Baseline.Bad*4 >= canary.Bad && in.overall.Doubts(now) {
			q.trial.Old.Observe(now, s)
		}
	}
}

// implicated reports whether this gateway could be why the evidence of several is over its threshold.
func (in *inquiry) implicated() bool {
	return in.overall != nil && in.overall.Deciding().Implicated() ||
		slices.ContainsFunc(in.tried, func(q *question) bool { return q.trial.Deciding().Implicated() })
}

// Accept lets the gate's failures stand for the rest of the step, and a change of kind that was shown for good.
func (in *inquiry) Accept() {
	if in.overall != nil {
		in.overall.Accept()
	}
	if in.fired != nil && in.fired.kind != (gate.Kind{}) {
		in.fired.accepted = true
		in.fired.asked.Store(false)
	}
	for _, q := range in.tried {
		q.trial.Accept()
	}
	in.accepted, in.fired = true, nil
}

func (in *inquiry) NextStep() {
	in.accepted = false
	if in.overall != nil {
		in.overall.NextStep()
	}
	for _, q := range in.tried {
		q.trial.NextStep()
	}
}

// what names the question's bad event, whatever the gateway.
func (q *question) what() string {
	switch q {
	case &q.route.failures:
		return "failed"
	case &q.route.slowness:
		return "were slow"
	}
	return "answered " + q.kind.String()
}

func (q *question) describe() string {
	canary, old, control := q.counts()
	what := q.what()
	if q == &q.route.slowness {
		what = "took over " + rounded(canaryLimit(time.Duration(q.route.limit.Load()))).String()
	}
	text := gate.OnRoute(q.route.name, what, canary, old)
	if control.Total > 0 && q != &q.route.failures {
		text += fmt.Sprintf(", %d of %d on the control", control.Bad, control.Total)
	}
	return text
}

// ominous reports whether nearly all of the canary's few responses on a route were bad, and the old version's were not.
func (in *inquiry) ominous(q *question) bool {
	canary, old, control := q.counts()
	young := in.youth && in.guard.hasControl() && (control.Total < 3 || control.Rate() > 0.2)
	return q.asked.Load() && canary.Bad >= 3 && canary.Rate() >= 0.8 && old.Total >= minSamples && old.Rate() <= 0.2 && !young
}

// culprit returns the question that explains at least half of the canary's excess of bad events, if one does.
func (in *inquiry) culprit(overall gate.Report) (worst *question) {
	excess := func(canary, old gate.Counts) float64 { return float64(canary.Bad) - old.Rate()*float64(canary.Total) }
	most := excess(overall.Canary, overall.Baseline) / 2
	for _, q := range in.tried {
		if canary, old, _ := q.counts(); q.route.name != otherRoutes && excess(canary, old) > most {
			worst, most = q, excess(canary, old)
		}
	}
	return worst
}

func (in *inquiry) Report(now time.Duration) gate.Report {
	r := gate.Report{Tier: gate.Statistical, Verdict: gate.Pass, Threshold: 1 / (in.terms.Alpha * gate.RoutePart(0, in.known))}
	if in.overall != nil {
		r = in.overall.Report(now)
	}
	if in.accepted {
		r.Verdict, r.Idle, r.Detail = gate.Pass, false, gate.AcceptedDetail
		return r
	}
	if r.Verdict == gate.Fail {
		if q := in.culprit(r); q != nil {
			r.Route, r.Detail = q.route.name, q.describe()+"; in all, "+r.Detail
		}
		return r
	}
	if q := in.fired; q != nil {
		r = q.trial.Report(now)
		r.Canary, r.Baseline, r.Control = q.counts()
		r.Route, r.Detail = q.route.name, q.describe()
		return r
	}
	for _, q := range in.tried {
		if evidence, threshold := q.trial.Standing(); evidence/threshold > r.Progress() {
			r.Evidence, r.Threshold = evidence, threshold
		}
		if r.Verdict == gate.Pass && (q.trial.Suspects(now) || in.guard.conditions.Share < 1 && in.ominous(q)) {
			r.Verdict, r.Route, r.Detail = gate.NoEvidence, q.route.name, q.describe()+"; needs more of its requests to tell that from chance"
		}
	}
	return r
}
