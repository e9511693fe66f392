package guard

import (
	"hash/fnv"
	"sync/atomic"
	"time"

	"sluice/internal/gate"
)

// duelOffences is how many of one client's bad events count against the control. The two arms have
// few clients each, too few to convict at one event apiece.
const duelOffences = 3

// A question is one way in which the responses of a route can be bad. Requests only add to its
// counters, and the next tick bets on what they added.
type question struct {
	route *routeState
	// kind is set for a question about one kind of response.
	kind gate.Kind
	// topic identifies the question among a client's offences, also after a restart.
	topic uint64
	// among counts the responses that could have been bad in this way.
	among *population
	// bad counts them all, lone those assigned by themselves, first each client's first, and few its first duelOffences.
	bad, lone, first, few counter
	// asked is unset for a kind that the old version usually gives, or that has been accepted.
	asked atomic.Bool

	// The guard's lock covers the rest.
	scored marks
	// trial is nil until the first bad event. Place then fixes its part of the stake.
	trial    *gate.Trial
	place    int
	accepted bool
	// activeUntil is how long the trial needs the clock after its last bad event.
	active      bool
	activeUntil time.Duration
}

type counter [arms]atomic.Int64

type perArm [arms]int64

func (c *counter) read() (values perArm) {
	for arm := range c {
		values[arm] = c[arm].Load()
	}
	return values
}

func (c *counter) restore(values perArm) {
	for arm := range c {
		c[arm].Store(values[arm])
	}
}

func (c *counter) side(side Arm) int64 { return c[side].Load() + c[side+2].Load() }

// population counts responses, and those of them that were assigned by themselves.
type population struct{ all, lone counter }

func (p *population) count(t *Ticket) {
	p.all[t.arm].Add(1)
	if t.client == 0 {
		p.lone[t.arm].Add(1)
	}
}

// marks is a question's counters at one moment.
type marks struct{ all, allLone, bad, lone, first, few perArm }

func (q *question) marks() marks {
	// Reading the totals last keeps them from being below the bad counts.
	m := marks{few: q.few.read(), first: q.first.read(), lone: q.lone.read(), bad: q.bad.read()}
	m.allLone, m.all = q.among.lone.read(), q.among.all.read()
	return m
}

func topicOf(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text)) // never fails
	return h.Sum64()
}

// anyFailure is the topic of a failure on any route.
var anyFailure = topicOf("")

func (q *question) init(route *routeState, name string, among *population) {
	q.route, q.topic, q.among = route, topicOf(route.name+" "+name), among
	q.asked.Store(true)
}

// count adds a bad response, which is its client's nth of the sort. With alone set, it also joins the population.
func (q *question) count(t *Ticket, alone bool, nth int) {
	if alone {
		q.among.count(t)
	}
	q.bad[t.arm].Add(1)
	switch {
	case t.client == 0:
		q.lone[t.arm].Add(1)
	case nth == 1:
		q.first[t.arm].Add(1)
		fallthrough
	case nth <= duelOffences:
		q.few[t.arm].Add(1)
	}
}

// counts gives the raw figures for the new version, the old, and the control.
func (q *question) counts() (canary, old, control gate.Counts) {
	side := func(side Arm) gate.Counts { return gate.Counts{Bad: q.bad.side(side), Total: q.among.all.side(side)} }
	return side(Canary), side(Baseline), gate.Counts{Bad: q.bad[Control].Load(), Total: q.among.all[Control].Load()}
}

// gain returns what the counters have gained since the last call.
func (q *question) gain() marks {
	m, earlier := q.marks(), q.scored
	q.scored = m
	for arm := range arms {
		m.all[arm] -= earlier.all[arm]
		m.allLone[arm] -= earlier.allLone[arm]
		m.bad[arm] -= earlier.bad[arm]
		m.lone[arm] -= earlier.lone[arm]
		m.first[arm] -= earlier.first[arm]
		m.few[arm] -= earlier.few[arm]
	}
	return m
}

// bet gives the trial what the counters have gained. A sticky client's good responses and repeated
// offences are counted but not bet on, since they tell nothing new about its arm.
func (q *question) bet(now time.Duration, trial *gate.Trial, split Split, gained marks) {
	play := func(c *gate.Comparison, share float64, offences perArm, players ...Arm) {
		var lone, sticky, rest [2]gate.Counts
		for _, arm := range players {
			side := arm.side()
			lone[side] = lone[side].Add(gate.Counts{Bad: gained.lone[arm], Total: gained.allLone[arm]})
			sticky[side] = sticky[side].Add(gate.Counts{Bad: offences[arm], Total: offences[arm]})
			rest[side] = rest[side].Add(gate.Counts{
				Bad: gained.bad[arm] - gained.lone[arm] - offences[arm], Total: gained.all[arm] - gained.allLone[arm] - offences[arm],
			})
		}
		c.Observe(now, sample(share, lone))
		c.Observe(now, gate.Sample{Share: share, Canary: sticky[Canary], Baseline: sticky[Baseline], Sticky: true})
		c.Count(sample(share, rest))
	}
	play(trial.Old, split.Share, gained.first, Baseline, Canary, Control, Newcomer)
	if trial.Control != nil && gate.Comparable(split.Duel) {
		play(trial.Control, split.Duel, gained.few, Canary, Control)
	}
}
