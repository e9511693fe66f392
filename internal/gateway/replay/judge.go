package replay

import (
	"fmt"
	"slices"
	"time"

	"sluice/internal/gate"
)

const (
	// maxTrials bounds the requests that are on trial at once. Further symptoms come up again if they are real.
	maxTrials = 8
	// maxSettled bounds the symptoms that are remembered as noise or as already reported.
	maxSettled = 4096
	// gatherFor is how long a difference waits for others that are on trial, so that one pause names them all.
	gatherFor = 5 * time.Second

	// Scattered failures score as in a trial, but one for each arm in a spell, so that a stall counts once.
	// Each good pair takes a little off, so that a rate below 1% never adds up.
	spell       = 2 * time.Second
	forgiven    = 0.01
	doubtAt     = 5
	scatteredAt = 24
)

// Judge weighs the replays of one release. It does no I/O and reads no clock.
type Judge struct {
	// Declared, if set, reports whether the release means to change a route's responses.
	Declared func(route string) bool

	trials []*trial
	// settled holds the symptoms that need no further trial.
	settled map[topic]bool

	proved   []gate.Finding
	provedAt time.Time

	// Canary and Old count the failures in the pairs that were not part of a trial.
	Canary, Old gate.Counts
	scattered   float64
	// lastAlone is when each of the canary and the old version last scored by failing alone.
	lastAlone [2]time.Time
}

type topic struct {
	route string
	symptom
}

// Hear takes the answers to a request from the sample. It reports whether they show the canary to be as good as the old version.
func (j *Judge) Hear(now time.Time, r *Request, p Pair) (good bool) {
	j.scatter(now, p)
	j.charge(now, r, symptoms(r, p.Canary, p.Old, p.Controlled))
	return p.Old.good() && p.Canary.good()
}

// Suspect puts a request on trial that the canary has failed for a user.
func (j *Judge) Suspect(now time.Time, r *Request) { j.charge(now, r, []symptom{failure}) }

// Full reports whether a further symptom would have to be passed over.
func (j *Judge) Full() bool { return len(j.trials) >= maxTrials }

func (j *Judge) charge(now time.Time, r *Request, found []symptom) {
	t := &trial{request: r, began: now}
	for _, s := range found {
		declared := s.gate == gate.ReplayResponses && j.Declared != nil && j.Declared(r.Route)
		if !declared && !j.settled[topic{r.Route, s}] && !j.trying(r.Route, s) {
			t.charges = append(t.charges, &charge{symptom: s})
		}
	}
	if len(t.charges) > 0 && !j.Full() {
		j.trials = append(j.trials, t)
	}
}

func (j *Judge) trying(route string, s symptom) bool {
	return slices.ContainsFunc(j.trials, func(t *trial) bool {
		return t.request.Route == route && slices.ContainsFunc(t.charges, func(c *charge) bool { return c.symptom == s })
	})
}

// scatter adds up failures that are too rare for any one request to repeat.
func (j *Judge) scatter(now time.Time, p Pair) {
	canaryAlone, oldAlone := p.Canary.Fails && p.Old.good(), p.Old.Fails && p.Canary.good()
	if !canaryAlone && !oldAlone && !p.Old.good() {
		return
	}
	j.Canary.Total++
	j.Old.Total++
	scores := func(arm int, counts *gate.Counts) bool {
		counts.Bad++
		if now.Sub(j.lastAlone[arm]) < spell {
			return false
		}
		j.lastAlone[arm] = now
		return true
	}
	switch {
	case canaryAlone && scores(0, &j.Canary):
		j.scattered++
	case oldAlone && scores(1, &j.Old):
		j.scattered -= reversal
	case !canaryAlone:
		j.scattered -= forgiven
	}
	j.scattered = max(0, j.scattered)
	if j.scattered >= scatteredAt {
		j.scattered = 0
		detail := fmt.Sprintf("the canary alone fails %s of replayed reads", gate.Percent(j.Canary.Rate()))
		j.prove(now, gate.Finding{Gate: gate.ReplayErrors, Canary: j.Canary, Baseline: j.Old, Detail: detail})
	}
}

// Retrial returns a request that is due to be asked again, or nil. The trials take turns, those of failures before the rest.
func (j *Judge) Retrial(now time.Time) *Request {
	due := slices.DeleteFunc(slices.Clone(j.trials), func(t *trial) bool { return !t.ready(now) })
	if failures := slices.DeleteFunc(slices.Clone(due), func(t *trial) bool { return t.charges[0].symptom != failure }); len(failures) > 0 {
		due = failures
	}
	if len(due) == 0 {
		return nil
	}
	return slices.MinFunc(due, func(a, b *trial) int { return a.asked.Compare(b.asked) }).request
}

// HearAgain takes the answers to the request that Retrial returned.
func (j *Judge) HearAgain(now time.Time, r *Request, p Pair) {
	for _, t := range j.trials {
		if t.request != r {
			continue
		}
		proved, noise := t.hear(now, p)
		for _, c := range proved {
			j.settle(topic{r.Route, c.symptom})
			j.prove(now, c.finding(r.Route))
		}
		for _, s := range noise {
			if s != slowness { // a route can be both noisy and much slower
				j.settle(topic{r.Route, s})
			}
		}
	}
	j.trials = slices.DeleteFunc(j.trials, func(t *trial) bool { return len(t.charges) == 0 })
}

// Dismiss ends the trials of a request that may no longer be sent.
func (j *Judge) Dismiss(r *Request) {
	j.trials = slices.DeleteFunc(j.trials, func(t *trial) bool { return t.request == r })
}

func (j *Judge) settle(t topic) {
	if j.settled == nil {
		j.settled = map[topic]bool{}
	}
	if len(j.settled) < maxSettled {
		j.settled[t] = true
	}
}

func (j *Judge) prove(now time.Time, f gate.Finding) {
	if len(j.proved) == 0 {
		j.provedAt = now
	}
	j.proved = append(j.proved, f)
}

// Findings hands over what has been proved since the last call.
func (j *Judge) Findings(now time.Time) (found []gate.Finding) {
	urgent := slices.ContainsFunc(j.proved, func(f gate.Finding) bool { return f.Gate == gate.ReplayErrors })
	if urgent || len(j.trials) == 0 || now.Sub(j.provedAt) >= gatherFor {
		found, j.proved = j.proved, nil
	}
	return found
}

// Open reports whether any symptom is still on trial.
func (j *Judge) Open() bool { return len(j.trials) > 0 }

// Grave reports whether a failure has been repeated often enough to keep users from the canary meanwhile.
func (j *Judge) Grave() bool { return slices.ContainsFunc(j.trials, (*trial).grave) }

// Doubtful reports whether the canary must not pass on replays yet, since a symptom has recurred or its failures add up.
func (j *Judge) Doubtful() bool {
	recurs := func(t *trial) bool {
		return slices.ContainsFunc(t.charges, func(c *charge) bool { return c.score >= fluke })
	}
	return j.scattered >= doubtAt || len(j.proved) > 0 || slices.ContainsFunc(j.trials, recurs)
}
