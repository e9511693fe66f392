package guard

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"

	"sluice/internal/gate"
)

const (
	// The canary is slow past slowFactor times the baseline's quantile plus slowMargin.
	slowFactor = 1.25
	slowMargin = 5 * time.Millisecond
	// The limits need few samples: a poor one weakens the comparison, but cannot bias it.
	minSamples   = 5
	relearnEvery = 2 * time.Second

	// A histogram forgets its older half once the newer is this old and this large.
	recentTime    = 30 * time.Second
	recentSamples = 1000

	// Each doubling of microseconds has 2^precision buckets, up to 71 minutes.
	precision = 4
	buckets   = (32 - precision + 1) << precision
)

// traffic counts what one arm has served. judged and failed leave out what no gate looks at.
type traffic struct {
	requests, errors, judged, failed atomic.Int64
	// reports is set once the arm has sent an outcome.
	reports atomic.Bool
	latency histogram
}

func (t *traffic) count(failed bool, outcome string) {
	t.requests.Add(1)
	if failed {
		t.errors.Add(1)
	}
	if outcome != "" && !t.reports.Load() {
		t.reports.Store(true)
	}
}

type reading struct {
	Requests int64 `json:"requests"`
	Errors   int64 `json:"errors"`
	Judged   int64 `json:"judged"`
	Failed   int64 `json:"failed"`
	Reports  bool  `json:"reports,omitempty"`
}

func (t *traffic) read() reading {
	return reading{t.requests.Load(), t.errors.Load(), t.judged.Load(), t.failed.Load(), t.reports.Load()}
}

func (t *traffic) restore(r reading) {
	t.requests.Store(r.Requests)
	t.errors.Store(r.Errors)
	t.judged.Store(r.Judged)
	t.failed.Store(r.Failed)
	t.reports.Store(r.Reports)
}

func (t *traffic) summary() gate.Traffic {
	q, _ := t.latency.quantiles()
	ms := func(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
	return gate.Traffic{Requests: t.requests.Load(), Errors: t.errors.Load(), P50: ms(q[0]), P95: ms(q[1]), P99: ms(q[2])}
}

// histogram holds recent latencies. Only add may be called without the guard's lock.
type histogram struct {
	newer    [buckets]atomic.Int64
	older    [buckets]int64
	turnedAt time.Duration
}

func microseconds(latency time.Duration) uint32 {
	return uint32(min(max(latency.Microseconds(), 0), math.MaxUint32))
}

func (h *histogram) add(latency time.Duration) {
	micros := microseconds(latency)
	shift := max(0, bits.Len32(micros)-precision-1)
	h.newer[shift<<precision+int(micros>>shift)].Add(1)
}

func upperEdge(bucket int) time.Duration {
	shift := max(0, bucket>>precision-1)
	return time.Duration(bucket-shift<<precision+1) << shift * time.Microsecond
}

func (h *histogram) age(now time.Duration) {
	if now-h.turnedAt < recentTime {
		return
	}
	var samples int64
	for i := range h.newer {
		samples += h.newer[i].Load()
	}
	if samples >= recentSamples {
		h.turnedAt = now
		for i := range h.newer {
			h.older[i] = h.newer[i].Swap(0)
		}
	}
}

func (h *histogram) quantiles() (q deadlines, samples int64) {
	var upTo [buckets]int64
	for i := range upTo {
		samples += h.older[i] + h.newer[i].Load()
		upTo[i] = samples
	}
	bucket := 0
	for i := 0; i < quantiles && samples > 0; i++ {
		for float64(upTo[bucket]) < gate.Quantiles[i].Level*float64(samples) {
			bucket++
		}
		q[i] = upperEdge(bucket)
	}
	return q, samples
}

// canaryLimit is the deadline for the canary that matches one for the old version.
func canaryLimit(old time.Duration) time.Duration {
	return time.Duration(float64(old)*slowFactor) + slowMargin
}

// learnLimits sets what is slow from the old version's earlier traffic, for requests yet to begin.
func (g *Guard) learnLimits() {
	now := g.life.Now
	if g.limits != (limits{}) && now-g.limitsAt < relearnEvery {
		return
	}
	g.limitsAt = now
	var recent [len(g.traffic)]deadlines
	for arm := range g.traffic {
		g.traffic[arm].latency.age(now)
		if q, samples := g.traffic[arm].latency.quantiles(); samples >= minSamples {
			recent[arm] = q
		}
	}
	g.limits.learn(recent[Baseline])
	g.duelLimits.learn(recent[Control])
	if recent[Baseline] != (deadlines{}) {
		g.panel.load.remember(recent[Baseline], recent[Canary])
	}
}

func (l *limits) learn(usual deadlines) {
	if usual == (deadlines{}) {
		return
	}
	for i, limit := range usual {
		l[Baseline][i], l[Canary][i] = limit, canaryLimit(limit)
	}
}
