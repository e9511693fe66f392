package bake

import (
	"fmt"
	"math"

	"sluice/internal/gate"
)

const (
	// A baseline is taken to fail at least this often, so that a stray error is no news.
	leastUsualRate = 0.001
	// harmOdds is how much better ten times the usual rate must explain the failures, at leastUsualRate. A higher usual
	// rate gives more chances for a false alarm, so the odds that are needed rise with it.
	harmOdds = 1000
	// downChecks is how many looks in a row must find that no instance can serve.
	downChecks = 3
)

// Aftermath compares the baseline with itself, before and after a migration.
type Aftermath struct {
	// Usual is the share of its requests that failed before, and Served whether it could serve.
	Usual  float64
	Served bool
	// Last is its counts at the last look.
	Last gate.Counts

	// since holds the counts from the start of the run of failures, and score the logarithm of their odds.
	since gate.Counts
	score float64
	down  int
}

// Add takes another look at the baseline, and says what harm it shows, if any.
func (a *Aftermath) Add(counts gate.Counts, serving bool) (harm string) {
	added := counts.Sub(a.Last)
	a.Last = counts
	if added.Bad < 0 || added.Total < 0 { // an instance has left, or a gateway has restarted
		added = gate.Counts{}
	}
	a.down++
	if serving {
		a.down = 0
	}
	if a.Served && a.down >= downChecks {
		return "no longer passes its health check"
	}

	// This is a CUSUM, which forgets good requests that came before the trouble.
	usual := min(max(a.Usual, leastUsualRate), 0.98)
	worse := min(10*usual, (1+usual)/2)
	a.since = a.since.Add(added)
	a.score += float64(added.Bad)*math.Log(worse/usual) + float64(max(0, added.Total-added.Bad))*math.Log((1-worse)/(1-usual))
	if a.score <= 0 {
		a.since, a.score = gate.Counts{}, 0
	}
	if a.score < math.Log(harmOdds*usual/leastUsualRate) {
		return ""
	}
	return fmt.Sprintf("has failed %d of its last %d requests, against %s before",
		a.since.Bad, max(a.since.Bad, a.since.Total), gate.Percent(a.Usual))
}
