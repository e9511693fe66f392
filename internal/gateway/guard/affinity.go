package guard

import (
	"fmt"
	"sync/atomic"
	"time"

	"sluice/internal/gate"
)

const (
	// periodLength is the bake time after which clients are counted afresh, on a new stake.
	periodLength = time.Minute
	// probeSpread staggers the clients' latency probes. Bunched at a period's start, they would look like one stall.
	probeSpread = periodLength * 3 / 4
	// These bound a period's memory. Clients past them go uncounted, on both arms alike.
	setBits      = 18
	maxOffenders = 1 << 15
)

// A period counts each client once. With affinity it is the client that was assigned at random,
// and its requests are not separate pieces of evidence.
type period struct {
	salt                    uint64
	elapsed                 atomic.Int64
	seen, probed, satisfied clientSet
	satisfiedNow            atomic.Int64

	// The guard's lock covers the rest.
	began           time.Duration
	satisfiedBefore int64
	offenders       map[offender]offence
}

type offender struct {
	client uint64
	// failed separates errors from 4xx responses.
	failed bool
}

type offence struct {
	at       time.Duration
	repeated bool
}

type clientSet [1 << setBits / 64]atomic.Uint64

// add reports whether the hash is new.
func (s *clientSet) add(hash uint64) bool {
	word, bit := &s[hash>>6%uint64(len(s))], uint64(1)<<(hash%64)
	return word.Load()&bit == 0 && word.Or(bit)&bit == 0
}

// hash is SplitMix64's finaliser. Routing chose the arm from the client's bits, so they must be mixed again.
func (p *period) hash(client uint64) uint64 {
	x := client + p.salt*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (p *period) admit(client uint64) (fresh, probe bool) {
	hash := p.hash(client)
	due := int64(hash >> setBits % uint64(probeSpread))
	return p.seen.add(hash), p.elapsed.Load() >= due && p.probed.add(hash)
}

func (p *period) satisfy(client uint64) {
	if client == 0 || p.satisfied.add(p.hash(client)) {
		p.satisfiedNow.Add(1)
	}
}

// offend sorts a bad event: the client's first, its one repeat after any stall would have passed, or neither.
func (p *period) offend(who offender, now time.Duration) (first, repeat bool) {
	past, known := p.offenders[who]
	switch {
	case !known && len(p.offenders) < maxOffenders:
		p.offenders[who] = offence{at: now}
		return true, false
	case known && !past.repeated && now-past.at >= gate.Window:
		p.offenders[who] = offence{repeated: true}
		return false, true
	}
	return false, false
}

func (p *period) nextStep() {
	for i := range p.satisfied {
		p.satisfied[i].Store(0)
	}
	p.satisfiedNow.Store(0)
	p.satisfiedBefore = 0
}

func (p *period) report(required int64) gate.Report {
	clients := max(p.satisfiedNow.Load(), p.satisfiedBefore)
	r := gate.Report{
		Name: gate.Clients, Tier: gate.Statistical, Action: gate.Pause, Verdict: gate.Pass, Canary: gate.Counts{Total: clients},
		Detail: fmt.Sprintf("%d distinct canary clients succeeded in the last period", clients),
	}
	if clients < required {
		r.Verdict, r.Idle = gate.NoEvidence, true
		r.Detail = fmt.Sprintf("needs %d distinct canary clients to succeed within a minute, and has %d", required, clients)
	}
	return r
}

// currentPeriod turns affinity on at the first request that names a client.
func (g *Guard) currentPeriod() *period {
	if p := g.period.Load(); p != nil {
		return p
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.period.Load() == nil {
		g.beginPeriod()
	}
	return g.period.Load()
}

func (g *Guard) beginPeriod() {
	g.life.PeriodEnd = max(g.life.Watched, g.life.PeriodEnd) + periodLength
	next := &period{salt: uint64(g.life.PeriodEnd), began: g.life.Watched, offenders: map[offender]offence{}}
	if last := g.period.Load(); last != nil {
		next.satisfiedBefore = last.satisfiedNow.Load()
	}
	g.period.Store(next)
	g.advance(-1)
}

// forgetClients drops the wealth, which would otherwise grow on the same clients period after period.
func (g *Guard) forgetClients() {
	for _, m := range g.panel.members {
		if c, ok := m.judge.(*gate.Comparison); ok {
			c.Forget()
		}
	}
}

func (g *Guard) turnPeriod() {
	p := g.period.Load()
	if p == nil {
		return
	}
	if g.life.Watched < g.life.PeriodEnd {
		p.elapsed.Store(int64(g.life.Watched - p.began))
		return
	}
	g.forgetClients()
	g.beginPeriod()
}
