package guard

import (
	"slices"
	"sync"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/routing"
)

const (
	// periodLength is the bake time after which clients are counted afresh, on a new stake.
	periodLength = time.Minute
	// probeSpread staggers the clients' latency probes. Bunched at a period's start, they would look like one stall.
	probeSpread = periodLength * 3 / 4
	// A client is forgotten after this long without a request, or sooner if it has made only one.
	activeFor = 5 * time.Minute
	returnBy  = 20 * time.Second

	// These bound the memory. Clients past the first are not timed, on both arms alike.
	maxClients  = 1 << 15
	maxOffences = 1 << 15
)

// clientBook follows the sticky clients. It was they that were assigned at random, so their
// requests are not separate pieces of evidence.
type clientBook struct {
	mu    sync.Mutex
	byID  map[uint64]*client
	list  []*client
	seats map[uint64]routing.Seat
	// offences counts each client's bad events on each topic.
	offences map[offence]offences

	// The last tick's clock, and the period: its number from 1, and how much of it has run.
	now, elapsed time.Duration
	period       int
	// returned is set once any client has come back.
	returned bool
	seating
}

type client struct {
	id                            uint64
	seenAt, pleasedAt             time.Duration
	returned, onCanary, onControl bool
	// pages counts those that the canary has served it, and paged is set if it loads pages at all.
	pages int
	paged bool

	// The periods in which it was last counted, timed and failed.
	counted, probed, failed int
	failedAt                time.Duration
	repeated                bool
	// slow counts its probes that were late against the control's deadlines.
	slow [quantiles]uint8

	// mark is the question of its last bad response, strikes how often that has recurred with no good
	// response on the route between, and inARow its failures since the last good response on any.
	mark            *question
	strikes, inARow int
	leaving         bool
}

type offence struct{ client, topic uint64 }

type offences struct {
	count  uint8
	canary bool
}

func newClientBook() *clientBook {
	return &clientBook{byID: map[uint64]*client{}, seats: map[uint64]routing.Seat{}, offences: map[offence]offences{}, period: 1}
}

// get returns a client's record, or nil if there is no room for it. The caller holds b.mu.
func (b *clientBook) get(id uint64) *client {
	c := b.byID[id]
	if c == nil && len(b.list) < maxClients {
		c = &client{id: id, pleasedAt: -activeFor}
		b.byID[id], b.list = c, append(b.list, c)
	}
	if c != nil {
		c.seenAt = b.now
	}
	return c
}

// admit notes a client's request, and says how it is to be timed. Once clients have been moved to
// the canary, it raises the split to the part of them that the canary has.
func (b *clientBook) admit(r Request, split *Split) (as timings) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.Fresh {
		as = asRequest
	}
	c := b.get(r.Client)
	if c == nil {
		return as
	}
	c.onCanary, c.paged = r.Arm.side() == Canary, c.paged || r.Page
	if r.Page && c.onCanary {
		c.pages++
	}
	if r.Fresh || !gate.Comparable(split.Share) {
		return as
	}
	c.returned, b.returned = true, true
	split.Share = max(split.Share, b.seated.Share)
	if split.Duel > 0 {
		split.Duel = max(split.Duel, b.seated.Duel)
	}
	c.onControl = r.Arm == Control
	if c.counted != b.period {
		c.counted, as = b.period, asNewClient
	}
	if c.probed != b.period && b.elapsed >= time.Duration(routing.Mix(c.id, uint64(b.period))%uint64(probeSpread)) {
		c.probed = b.period
		as |= asProbe
		for i, late := range c.slow {
			if late < duelOffences {
				as |= asDuelProbe << i
			}
		}
	}
	return as
}

// timed notes how a probe did against the control's deadlines.
func (b *clientBook) timed(id uint64, latency time.Duration, by *deadlines) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, deadline := range by {
		if c := b.byID[id]; c != nil && deadline > 0 && latency > deadline && c.slow[i] < duelOffences {
			c.slow[i]++
		}
	}
}

// offend counts a bad event, and returns how many its client has had on the topic.
func (b *clientBook) offend(t *Ticket, topic uint64) int {
	if t.client == 0 {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.offences) >= maxOffences {
		clear(b.offences) // among so many, a client that counts twice makes no difference
	}
	key := offence{t.client, topic}
	past := b.offences[key]
	b.offences[key] = offences{min(past.count, duelOffences) + 1, t.arm.side() == Canary}
	return int(past.count) + 1
}

// fail sorts a failure: the client's first in the period, its one repeat after any stall would have passed, or neither.
func (b *clientBook) fail(t *Ticket, now time.Duration) (first, repeat bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch c := b.get(t.client); {
	case c == nil || t.fresh:
	case c.failed != b.period:
		c.failed, c.failedAt, c.repeated = b.period, now, false
		return true, false
	case !c.repeated && now-c.failedAt >= gate.Window:
		c.repeated = true
		return false, true
	}
	return false, false
}

// forget drops the clients that have gone. The caller holds b.mu.
func (b *clientBook) forget() {
	b.list = slices.DeleteFunc(b.list, func(c *client) bool {
		idle := b.now - c.seenAt
		gone := idle > activeFor || idle > returnBy && !c.returned && len(b.list) > maxClients/2
		if gone {
			delete(b.byID, c.id)
		}
		return gone
	})
}

// drop frees the clients of a release that has ended, since its guard is kept until the next one.
func (b *clientBook) drop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byID, b.list, b.offences = map[uint64]*client{}, nil, map[offence]offences{}
}

// turnPeriod brings the clients' clock up to date, and starts a period when one is due.
func (g *Guard) turnPeriod() {
	b, life := g.clients, &g.life
	b.mu.Lock()
	defer b.mu.Unlock()
	b.now = life.Now
	if life.PeriodEnd > 0 && life.Watched >= life.PeriodEnd {
		b.period++
		g.forgetPeriod()
	}
	if b.returned && life.Watched >= life.PeriodEnd {
		life.PeriodEnd = life.Watched + periodLength
	}
	if life.PeriodEnd > 0 {
		b.elapsed = max(0, periodLength-(life.PeriodEnd-life.Watched))
	}
}

// forgetPeriod drops the wealth that would otherwise grow on the same clients period after period.
func (g *Guard) forgetPeriod() {
	for _, m := range g.panel.members {
		if in, ok := m.judge.(*inquiry); ok && in.overall != nil && in.overall.Recent != nil {
			in.overall.Recent.Forget()
		}
	}
}
