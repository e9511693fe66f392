package process

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/docker/go-units"

	"sluice/internal/gate"
	"sluice/internal/plain"
)

const (
	mostPoints, fewestPoints = 128, 12
	// leastGrowth is how much more than the old version the canary must have grown. Allocators and compilers take less.
	leastGrowth = 16 << 20
	// fasterGrowth is how many times as fast as the old version it must have grown.
	fasterGrowth = 3
	// Growth has not levelled off if no stretch was slower than steadyShare of the mean, nor the last than lastShare.
	steadyShare, lastShare = 0.4, 0.7
	// urgentShare of the limit, or urgentGrowth, is too much to let grow until the plan's end.
	urgentShare, urgentGrowth = 0.25, 1 << 30
	// With fewer requests than this, growth is measured against time.
	fewRequests = 100
)

// marks are the shares of the canary's life between which growth is measured. The first leaves out its start.
var marks = [...]float64{0.2, 0.45, 0.7, 0.95}

// Memory fails when the canary's memory grows without levelling off, and the old version's does not.
//
// A leak harms nobody for a while, and a heap or a cache that is filling looks like one until it is full. So unless
// the growth is urgent, the gate waits for the end of the comparison.
type Memory struct {
	finding
	// Points cover the whole release. Each spans Stride readings, but the last only Pending of them.
	Points  []point `json:"points,omitempty"`
	Stride  int     `json:"stride,omitempty"`
	Pending int     `json:"pending,omitempty"`
	// BaselinePeak is the most that the baseline's instance has held.
	BaselinePeak int64 `json:"baselinePeak,omitempty"`
	// Summary is the detail of a pass.
	Summary string `json:"summary,omitempty"`
}

// point is the totals at the end of some readings, and the least and the most memory during them.
type point struct {
	Seconds  float64  `json:"t"`
	Requests [2]int64 `json:"n"`
	Least    [2]int64 `json:"least"`
	Peak     [2]int64 `json:"peak"`
}

func (p point) then(next point) point {
	for arm := range next.Least {
		next.Least[arm], next.Peak[arm] = min(p.Least[arm], next.Least[arm]), max(p.Peak[arm], next.Peak[arm])
	}
	return next
}

func (m *Memory) observe(r Reading) {
	reference, against := r.reference()
	if m.Failure != "" || r.Canary.Memory == 0 || reference.Memory == 0 {
		return
	}
	m.add(r, reference)
	m.BaselinePeak = max(m.BaselinePeak, r.Baseline.Memory)
	if len(m.Points) < fewestPoints {
		return
	}
	g := measure(m.Points)
	m.Summary = fmt.Sprintf("the canary holds %s and the %s %s", size(r.Canary.Memory), against, size(reference.Memory))
	urgent := g.canary >= min(urgentShare*float64(r.Canary.Limit), urgentGrowth)
	// Where the old version's heap fills too, the canary's may get as large as either of its instances has.
	filling := g.oldRange >= leastGrowth/2 && (!g.beyondOld || r.Canary.Memory < m.BaselinePeak)
	if !g.leaks() || filling || !r.Due && !urgent {
		return
	}
	m.Failure = fmt.Sprintf("the canary's memory grew by %s in %s and is not levelling off, while the %s's grew by %s; %s",
		size(int64(g.canary)), plain.Span(seconds(g.seconds)), against, size(int64(g.old)), forecast(g, r))
}

// add appends a reading, and halves the number of points when there are too many.
func (m *Memory) add(r Reading, reference Instance) {
	var last point
	if len(m.Points) > 0 {
		last = m.Points[len(m.Points)-1]
	}
	next := point{
		Seconds:  last.Seconds + r.Elapsed.Seconds(),
		Requests: [2]int64{last.Requests[canary] + r.Canary.Requests, last.Requests[old] + reference.Requests},
		Least:    [2]int64{r.Canary.Memory, reference.Memory},
	}
	next.Peak = next.Least
	if m.Pending > 0 && m.Pending < m.Stride {
		m.Points[len(m.Points)-1] = last.then(next)
		m.Pending++
		return
	}
	if len(m.Points) == mostPoints {
		for i := range mostPoints / 2 {
			m.Points[i] = m.Points[2*i].then(m.Points[2*i+1])
		}
		m.Points, m.Stride = m.Points[:mostPoints/2], 2*max(m.Stride, 1)
	}
	m.Points, m.Pending = append(m.Points, next), 1
}

// growth is what happened between the first mark and the last.
type growth struct {
	// canary and old are the bytes that each arm gained and has not given back since.
	canary, old float64
	// The time that this took, and each arm's requests in it.
	seconds  float64
	requests [2]float64
	steady   bool
	// oldRange is how far the old version has risen, collected or not. beyondOld is set if the canary holds more than it ever has.
	oldRange  float64
	beyondOld bool
}

func peak(points []point, arm int) float64 {
	return float64(slices.MaxFunc(points, func(a, b point) int { return cmp.Compare(a.Peak[arm], b.Peak[arm]) }).Peak[arm])
}

func measure(points []point) (g growth) {
	last := points[len(points)-1]
	age := func(p point) float64 { return p.Seconds }
	if last.Requests[canary] >= fewRequests {
		age = func(p point) float64 { return float64(p.Requests[canary]) }
	}
	var at [len(marks)]int
	for i, mark := range marks {
		at[i] = slices.IndexFunc(points, func(p point) bool { return age(p) >= mark*age(last) })
	}
	// floor is the least that an arm has held from a mark on, which a collection would have lowered.
	floor := func(arm, mark int) float64 {
		lowest := slices.MinFunc(points[at[mark]:], func(a, b point) int { return cmp.Compare(a.Least[arm], b.Least[arm]) })
		return float64(lowest.Least[arm])
	}
	const final = len(marks) - 1
	from, to := points[at[0]], points[at[final]]
	g = growth{canary: floor(canary, final) - floor(canary, 0), old: floor(old, final) - floor(old, 0), seconds: to.Seconds - from.Seconds}
	for arm := range g.requests {
		g.requests[arm] = float64(to.Requests[arm] - from.Requests[arm])
	}

	// A heap that was collected early on is only filling again until it passes its earlier peak.
	g.steady = floor(canary, final) > peak(points[:at[1]+1], canary)
	g.oldRange = peak(points[at[0]:], old) - floor(old, 0)
	g.beyondOld = floor(canary, final) > peak(points, old)
	for mark := 1; mark <= final; mark++ {
		span := age(points[at[mark]]) - age(points[at[mark-1]])
		even := g.canary * span / (age(to) - age(from))
		share := steadyShare
		if mark == final {
			share = lastShare
		}
		g.steady = g.steady && span > 0 && floor(canary, mark)-floor(canary, mark-1) >= share*even
	}
	return g
}

func (g growth) leaks() bool {
	// The old version is allowed for having had fewer requests.
	fair := g.old * max(1, g.requests[canary]/max(g.requests[old], 1))
	return g.steady && g.canary-fair >= leastGrowth && g.canary >= fasterGrowth*fair
}

// forecast says when an instance would reach its limit at full traffic.
func forecast(g growth, r Reading) string {
	perSecond := g.canary / g.seconds
	if g.requests[canary] >= fewRequests/2 {
		perSecond = max(perSecond, g.canary/g.requests[canary]*r.Rate/float64(max(r.Replicas, 1)))
	}
	left := seconds(float64(max(0, r.Canary.Limit-r.Canary.Memory)) / perSecond)
	if left > 10*time.Minute {
		left = left.Round(time.Minute)
	}
	return fmt.Sprintf("at full traffic it would reach the limit of %s in %s", size(r.Canary.Limit), plain.Span(left))
}

func (m *Memory) report() gate.Report {
	return m.verdict(gate.Report{Name: gate.Memory, Threshold: 1, Detail: cmp.Or(m.Summary, notChecked+"too short a time to see growth")})
}

func size(bytes int64) string { return units.HumanSizeWithPrecision(float64(bytes), 3) }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
