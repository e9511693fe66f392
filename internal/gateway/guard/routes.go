package guard

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/route"
)

const (
	// otherRoutes stands for the requests that fit no known route.
	otherRoutes = "other routes"
	// maxKinds bounds the kinds of response that are told apart on one route.
	maxKinds = 12

	// A route is slow past routeFactor times the ninth decile of the old version's last routeSamples, plus routeMargin.
	// A few samples from a busy moment could lift that past a real slowdown, so medianFactor times their median caps it.
	medianFactor = 10
	routeSamples = 32
	routeFactor  = 3
	routeMargin  = 20 * time.Millisecond

	// A kind that makes up more than usualKind of the old version's responses cannot grow enough to matter.
	usualKind = 0.6
	// quietScoreEvery is how often a route with only good responses is bet on.
	quietScoreEvery = time.Second
)

// routeBook holds what each route has served in this release.
type routeBook struct {
	// slots finds a known route's state without a lock.
	slots [route.Max]atomic.Pointer[routeSlot]
	other *routeState
	// all counts every response, and refusals every 4xx among them, whatever its route.
	all      *routeState
	refusals *question

	mu      sync.Mutex
	byName  map[string]*routeState
	changes []route.Pattern
	// touched holds the routes that have counted something since the last tick.
	touched []*routeState
}

type routeSlot struct {
	route *route.Route
	state *routeState
}

type routeState struct {
	name string
	// declared is set if the release means to change the route. Only failures count there.
	declared atomic.Bool
	// served and failed count at any share, for the table of routes. The rest count only while both versions have traffic.
	served, failed [2]atomic.Int64
	// worked counts the old version's responses below 400.
	worked atomic.Int64

	ended, timings, answers population
	failures, slowness      question
	kinds                   atomic.Pointer[[]*question]

	// latencies is a ring of the old version's, in microseconds, and limit what the last tick made of it.
	latencies [routeSamples]atomic.Uint32
	sampled   atomic.Int64
	limit     atomic.Int64

	touched atomic.Bool
	// share and duel are the bits of the highest odds counted since the last tick.
	share, duel atomic.Uint64

	// The guard's lock covers these.
	scoredAt time.Duration
	lacked   int
	limitOf  int64
}

func newRouteBook() *routeBook {
	b := &routeBook{byName: map[string]*routeState{}}
	b.other, b.all = b.named(otherRoutes), b.named("")
	b.refusals = b.kind(b.all, gate.Kind{Status: http.StatusBadRequest})
	return b
}

// named returns a route's state, and makes it if need be. The caller holds b.mu.
func (b *routeBook) named(name string) *routeState {
	r := b.byName[name]
	if r == nil {
		r = &routeState{name: name}
		r.failures.init(r, "failed", &r.ended)
		r.slowness.init(r, "slow", &r.timings)
		r.kinds.Store(new([]*question))
		r.declare(b.changes)
		b.byName[name] = r
	}
	return r
}

func (r *routeState) declare(changes []route.Pattern) {
	r.declared.Store(slices.ContainsFunc(changes, func(p route.Pattern) bool { return p.Covers(r.name) }))
}

func (b *routeBook) declare(changes []route.Pattern) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changes = changes
	for _, r := range b.byName {
		r.declare(changes)
	}
}

func (b *routeBook) find(known *route.Route) *routeState {
	if known == nil {
		return b.other
	}
	if slot := b.slots[known.Slot].Load(); slot != nil && slot.route == known {
		return slot.state
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	state := b.other
	// Routes that have been merged into others stay in the book, so it can hold more than the table does.
	if len(b.byName) < 2*route.Max || b.byName[known.Name] != nil {
		state = b.named(known.Name)
	}
	b.slots[known.Slot].Store(&routeSlot{known, state})
	return state
}

// each visits the routes, in no order.
func (b *routeBook) each(visit func(*routeState)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range b.byName {
		visit(r)
	}
}

// list returns the routes by name.
func (b *routeBook) list() []*routeState {
	var all []*routeState
	b.each(func(r *routeState) { all = append(all, r) })
	slices.SortFunc(all, func(x, y *routeState) int { return cmp.Compare(x.name, y.name) })
	return all
}

// timed reports whether the route's requests are compared for latency. One that only the canary has is no regression.
func (r *routeState) timed() bool {
	return !r.declared.Load() && (r.name == otherRoutes || r.worked.Load() > 0)
}

func raise(bits *atomic.Uint64, share float64) {
	if next := math.Float64bits(share); next > bits.Load() {
		bits.Store(next)
	}
}

// touch asks the next tick to bet on the route.
func (b *routeBook) touch(r *routeState, split Split) {
	raise(&r.share, split.Share)
	raise(&r.duel, split.Duel)
	if !r.touched.Load() && !r.touched.Swap(true) {
		b.mu.Lock()
		b.touched = append(b.touched, r)
		b.mu.Unlock()
	}
}

// kind returns the question about a kind of response, or nil if the route has too many.
func (b *routeBook) kind(r *routeState, kind gate.Kind) *question {
	lookUp := func() *question {
		for _, q := range *r.kinds.Load() {
			if q.kind == kind {
				return q
			}
		}
		return nil
	}
	if q := lookUp(); q != nil || len(*r.kinds.Load()) >= maxKinds {
		return q
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	q := lookUp()
	if q == nil {
		q = &question{kind: kind}
		q.init(r, kind.String(), &r.answers)
		q.asked.Store(r == b.all || q.unusual())
		r.kinds.Store(new(append(slices.Clone(*r.kinds.Load()), q)))
	}
	return q
}

// unusual reports whether more of this kind would be news. A success is judged among the old
// version's successes, so that succeeding where that failed is no regression.
func (q *question) unusual() bool {
	_, old, _ := q.counts()
	if !q.kind.Refusal() {
		old.Total = q.route.worked.Load()
	}
	return q.route.worked.Load() >= minSamples && old.Rate() <= usualKind
}

// examine counts a response for its route.
func (g *Guard) examine(t *Ticket, result gate.Result, failed bool) {
	r, side := t.route, t.arm.side()
	abandoned := result.Status == 0 && !failed
	if !abandoned {
		r.served[side].Add(1)
	}
	if failed {
		r.failed[side].Add(1)
	}
	if !gate.Comparable(t.cohort.split.Share) {
		return
	}
	var worst *question
	if !abandoned {
		r.ended.count(t)
	}
	if failed {
		worst = g.offence(t, &r.failures)
	} else if !r.declared.Load() {
		worst = g.examineKind(t, result)
		// A quick refusal says nothing of how long the route's work takes.
		if result.Status < http.StatusBadRequest {
			worst = cmp.Or(worst, g.examineLatency(t, abandoned))
		}
	}
	g.routes.touch(r, t.cohort.split)
	if t.client != 0 && side == Canary && (!abandoned || worst != nil) {
		g.clients.served(t, worst, g.strikesFor(worst), result.Status < http.StatusBadRequest)
	}
}

// offence counts a bad response, and returns its question if that is being asked.
func (g *Guard) offence(t *Ticket, q *question) *question {
	if !q.asked.Load() {
		q.bad[t.arm].Add(1)
		return nil
	}
	q.count(t, false, g.clients.offend(t, q.topic))
	return q
}

func (g *Guard) examineKind(t *Ticket, result gate.Result) *question {
	kind, ok := result.Kind()
	if !ok {
		return nil
	}
	r, all := t.route, g.routes.all
	all.answers.count(t)
	if kind.Refusal() {
		g.offence(t, g.routes.refusals)
	}
	g.routes.touch(all, t.cohort.split)
	if r == g.routes.other {
		return nil
	}
	r.answers.count(t)
	q := g.routes.kind(r, kind)
	if t.arm.side() == Baseline && !kind.Refusal() {
		r.worked.Add(1)
	}
	if q == nil {
		return nil
	}
	return g.offence(t, q)
}

func (g *Guard) examineLatency(t *Ticket, abandoned bool) *question {
	r, side := t.route, t.arm.side()
	if r == g.routes.other {
		return nil
	}
	limit := time.Duration(r.limit.Load())
	if side == Canary {
		limit = canaryLimit(limit)
	} else if !abandoned {
		r.latencies[(r.sampled.Add(1)-1)%routeSamples].Store(microseconds(t.latency))
	}
	slow := t.latency > limit
	if r.limit.Load() == 0 || t.cohort.limits == (limits{}) || abandoned && !slow {
		return nil
	}
	if r.timings.count(t); !slow {
		return nil
	}
	return g.offence(t, &r.slowness)
}

// learnLimit sets what is slow on the route, for requests yet to end.
func (r *routeState) learnLimit() {
	sampled := r.sampled.Load()
	if sampled < minSamples || sampled < r.limitOf+min(r.limitOf/4+1, routeSamples) {
		return
	}
	r.limitOf = sampled
	var space [routeSamples]uint32
	recent := space[:min(sampled, routeSamples)]
	for i := range recent {
		recent[i] = r.latencies[i].Load()
	}
	slices.Sort(recent)
	median, ninth := time.Duration(recent[len(recent)/2])*time.Microsecond, time.Duration(recent[len(recent)*9/10])*time.Microsecond
	r.limit.Store(int64(min(routeFactor*ninth, medianFactor*median) + routeMargin))
}

// scoreRoutes bets on what the routes have counted since the last tick.
func (g *Guard) scoreRoutes() {
	b, now := g.routes, g.life.Now
	b.mu.Lock()
	touched := b.touched
	b.touched = g.spare[:0]
	b.mu.Unlock()
	g.spare = touched
	for _, r := range touched {
		r.touched.Store(false)
		due := now-r.scoredAt >= quietScoreEvery
		split := Split{math.Float64frombits(r.share.Load()), math.Float64frombits(r.duel.Load())}
		if due {
			r.scoredAt = now
			r.share.Store(0)
			r.duel.Store(0)
		}
		if r == b.all {
			b.refusals.bet(now, g.panel.clientErrors.overall, split, b.refusals.gain())
			continue
		}
		r.learnLimit()
		g.panel.errors.score(&r.failures, split, due)
		g.panel.routeLatency.score(&r.slowness, split, due)
		for _, q := range *r.kinds.Load() {
			g.panel.about(q.kind).score(q, split, due)
			q.asked.Store(!q.accepted && q.unusual())
		}
	}
}
