package guard

import (
	"fmt"
	"math"
	"slices"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/routing"
)

const (
	censusEvery = 2 * time.Second
	// A client goes back after a run of bad responses that the old version would give it less often than this.
	byChance = 0.001
	// maxSeats bounds the clients that are moved. Long before that many, a gate has had its evidence.
	maxSeats = 4096
	// redeemedAfter is how many good responses on its route show that a client's trouble has passed.
	redeemedAfter = 4
	// starvedAfter is how long the canary may have no request, while the old version has some, before it is given a client.
	starvedAfter = 15 * time.Second
	// Each drawEvery that a seat stays empty, one more client may take it.
	drawEvery = 3 * time.Second
)

// seating sends back the clients that the canary keeps failing, and finds others to take their place.
type seating struct {
	census
	censusAt, stepAt time.Duration
	// seated is the canary's part of the clients once any has been recruited, if that is above its share.
	seated    Split
	recruited bool
	vacancies int
	// While a seat is open, the clients whose hash is low enough may take it. Each seat has its own draw.
	open     bool
	openedAt time.Duration
	draw     uint64
	// departures holds those whose trouble the canary has not lived down.
	departures []departure
}

// census counts the clients that are active.
type census struct{ all, onCanary, onControl, sentBack, pleased, pleasedLately int64 }

// A departure is a client that was sent back, with its question's counts at the time.
type departure struct {
	at          time.Duration
	why         *question
	canary, old gate.Counts
}

// Visit is a request from a client that already has a position.
type Visit struct {
	Client uint64
	// Seat is what its cookie says.
	Seat routing.Seat
	// Drawn is the arm that its position gives it.
	Drawn Arm
	// Page is set if it is loading a page, and Movable unless another gateway might not learn of a move to the canary.
	Page, Movable bool
}

// Seat says whether a client stays where its position puts it.
func (g *Guard) Seat(v Visit) routing.Seat {
	b := g.clients
	b.mu.Lock()
	defer b.mu.Unlock()
	seat, c := max(v.Seat, b.seats[v.Client]), b.get(v.Client)
	if c == nil {
		return seat
	}
	// A browser changes version between pages, unless it is being failed outright.
	between := v.Page || !c.paged
	switch {
	case seat == routing.SentBack:
	case c.leaving && between:
		seat = b.sendBack(c)
	case seat == routing.Drawn && v.Drawn == Baseline && between && v.Movable && b.wins(c) && !g.masked.Load():
		seat, b.recruited, b.open = routing.Recruited, true, false
		b.vacancies = max(0, b.vacancies-1)
		b.onCanary++
		b.draw++
		b.reckon()
	}
	if seat != routing.Drawn && len(b.seats) < maxSeats {
		b.seats[c.id] = seat
	}
	return seat
}

// SeatOf returns a client's seat as it stands, and changes nothing.
func (g *Guard) SeatOf(c routing.Client) routing.Seat {
	g.clients.mu.Lock()
	defer g.clients.mu.Unlock()
	return max(c.Seat, g.clients.seats[c.Position])
}

// wins draws by the client's hash and not by who comes first, since the busiest clients meet the most errors.
func (b *clientBook) wins(c *client) bool {
	if !b.open || !c.returned {
		return false
	}
	chance := (1 + float64(b.now-b.openedAt)/float64(drawEvery)) / float64(b.all)
	return float64(routing.Mix(c.id, ^b.draw)) < chance*math.MaxUint64
}

func (b *clientBook) sendBack(c *client) routing.Seat {
	canary, old, _ := c.mark.counts()
	b.departures = append(b.departures, departure{b.now, c.mark, canary, old})
	b.seats[c.id], c.onCanary, c.leaving = routing.SentBack, false, false
	b.vacancies++
	b.censusAt = -censusEvery
	return routing.SentBack
}

// strikesFor is how many bad responses of one sort a client takes before it goes back, or 0 if they are no reason to.
func (g *Guard) strikesFor(q *question) int {
	if q == nil {
		return 0
	}
	_, old, control := q.counts()
	rate := (float64(old.Bad) + 0.2) / float64(old.Total+1)
	young := rate
	if g.controlled.Load() {
		young = max(rate, (float64(control.Bad)+0.5)/float64(control.Total+1))
	}
	name, strikes := gate.Errors, max(2, unlikelyRun(rate))
	switch {
	case q == &q.route.failures:
	case q == &q.route.slowness:
		name, strikes = gate.RouteLatency, max(4, unlikelyRun(young))
	case old.Bad > 0: // some clients always get a redirect or a refusal, from either version
		return 0
	default: // further ones would harm the client, and add nothing to the evidence
		name, strikes = gateAbout(q.kind), min(max(2, unlikelyRun(young)), duelOffences)
	}
	if g.config.Load().Action(name) == gate.Notify || g.waived(name) {
		return 0
	}
	return strikes
}

// unlikelyRun is how many bad responses in a row are rarer than byChance, at a rate of them.
func unlikelyRun(rate float64) int {
	return int(math.Ceil(math.Log(byChance) / math.Log(min(rate, 0.99))))
}

// served notes how the canary answered a client: badly if q is set, in which case that many strikes send it back.
func (b *clientBook) served(t *Ticket, q *question, strikes int, success bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := b.byID[t.client]
	if c == nil {
		return
	}
	if success && (q == nil || q != &q.route.failures) {
		c.pleasedAt, c.inARow = b.now, 0
	}
	if q == nil {
		if c.mark != nil && c.mark.route == t.route && !c.leaving {
			c.mark = nil
		}
		return
	}
	if c.mark != q {
		c.mark, c.strikes = q, 0
	}
	c.strikes++
	outright := q == &q.route.failures
	if outright {
		c.inARow++
	}
	if strikes == 0 || max(c.strikes, c.inARow) < strikes || b.seats[c.id] == routing.SentBack || len(b.seats) >= maxSeats {
		return
	}
	if c.leaving = true; outright {
		b.sendBack(c)
	}
}

// stands reports whether the trouble still looks like the canary's own.
func (d departure) stands() bool {
	canary, old, _ := d.why.counts()
	canary, old = canary.Sub(d.canary), old.Sub(d.old)
	return canary.Total-canary.Bad < redeemedAfter+3*canary.Bad && (old.Bad < 2 || old.Rate() < 0.2)
}

// takeCensus counts the clients, and opens a seat on the canary if it needs one and the site can spare it.
func (g *Guard) takeCensus() {
	b, life := g.clients, &g.life
	if judged := g.traffic[Canary].judged.Load(); judged != g.fed.canary {
		g.fed.canary, g.fed.old, g.fed.at = judged, g.traffic[Baseline].judged.Load(), life.Watched
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.now-b.censusAt < censusEvery || len(b.list) == 0 && b.all == 0 {
		return
	}
	b.censusAt = b.now
	b.forget()
	b.count()
	b.departures = slices.DeleteFunc(b.departures, func(d departure) bool { return !d.stands() })
	starved := life.Watched-g.fed.at >= starvedAfter && g.traffic[Baseline].judged.Load() > g.fed.old && b.onCanary == 0 && b.all >= 3
	wanted := gate.Comparable(g.conditions.Share) && (b.vacancies > 0 || starved) && b.canSpare()
	if wanted && !b.open {
		b.openedAt = b.now
	}
	b.open = wanted
}

func (b *clientBook) count() {
	b.census = census{}
	for _, c := range b.list {
		if !c.returned {
			continue
		}
		b.all++
		switch {
		case !c.onCanary && len(b.seats) > 0 && b.seats[c.id] == routing.SentBack:
			b.sentBack++
		case c.onControl:
			b.onControl++
		case c.onCanary:
			b.onCanary++
			if c.pleasedAt >= b.stepAt && b.now-c.pleasedAt < activeFor {
				b.pleased++
				if b.now-c.pleasedAt <= 2*periodLength {
					b.pleasedLately++
				}
			}
		}
	}
	b.reckon()
}

// reckon works out the odds at which the clients' events are bet on after a recruitment.
func (b *clientBook) reckon() {
	if b.recruited {
		b.seated.Share = min(roundUp(float64(b.onCanary)/float64(max(1, b.all-b.sentBack))), 1-1.0/manySplits)
		b.seated.Duel = min(roundUp(float64(b.onCanary)/float64(max(1, b.onCanary+b.onControl))), 1-1.0/manySplits)
	}
}

// lasting reports whether the departures span more time than one stall does.
func (s *seating) lasting() bool {
	return len(s.departures) >= 2 && s.departures[len(s.departures)-1].at-s.departures[0].at > gate.Window
}

// canSpare keeps the clients that a suspect canary gets to half of all, and leaves the old version at least one.
func (s *seating) canSpare() bool {
	exposed := int64(len(s.departures)) + s.onCanary
	return s.all-s.onCanary-s.onControl-s.sentBack >= 2 && (2*exposed < s.all || s.onCanary == 0 && !s.lasting())
}

// clientsGate holds a step until enough clients have succeeded on the canary. It fails when the
// canary has driven off all that a small site can spare, who may be too few for a comparison to convict it.
type clientsGate struct {
	guard *Guard
	*gate.Latch
}

func (j clientsGate) Advance(clock gate.Clock) {
	b := j.guard.clients
	b.mu.Lock()
	defer b.mu.Unlock()
	j.Hold(clock, b.onCanary == 0 && b.lasting() && !b.canSpare())
}

func (clientsGate) Suspects(time.Duration) bool { return false }

func (j clientsGate) Accept() { *j.Latch = gate.Latch{Accepted: true} }

func (j clientsGate) NextStep() {
	j.Accepted = false
	b := j.guard.clients
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stepAt, b.pleased, b.pleasedLately = b.now, 0, 0
}

// pardon lets a canary whose failure has been accepted take clients again.
func (b *clientBook) pardon() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.departures = nil
}

func (j clientsGate) Report(time.Duration) gate.Report {
	b, config := j.guard.clients, j.guard.life.Spec.Gates
	b.mu.Lock()
	defer b.mu.Unlock()
	pleased, within := b.pleased, ""
	if config.MinClients != nil {
		pleased, within = b.pleasedLately, " within two minutes"
	}
	gone := int64(len(b.departures))
	r := gate.Report{Tier: gate.Statistical, Verdict: gate.NoEvidence, Threshold: 1, Canary: gate.Counts{Bad: gone, Total: pleased + gone}}
	var last string
	if gone > 0 {
		why := b.departures[gone-1].why
		r.Route, last = why.route.name, " ("+why.describe()+")"
	}
	switch required := config.RequiredClients(b.onCanary); {
	case j.Failed:
		r.Verdict, r.Evidence = gate.Fail, 1
		r.Detail = fmt.Sprintf("the canary kept failing every client it was given, %d of the site's %d, which is too few to prove it bad%s",
			max(gone, b.sentBack), b.all, last)
	case j.Accepted:
		r.Verdict, r.Detail = gate.Pass, gate.AcceptedDetail
	case j.guard.conditions.Share >= 1:
		r.Verdict, r.Detail = gate.Pass, "every client is on the canary"
	case gone > pleased:
		r.Detail = fmt.Sprintf("the canary kept failing %d of its clients and has satisfied %d, out of the site's %d%s", gone, pleased, b.all, last)
	case pleased < required:
		r.Idle = true
		r.Detail = fmt.Sprintf("needs %d distinct canary clients to succeed%s, and has %d; the site has %d, of which the canary has %d",
			required, within, pleased, b.all, b.onCanary)
	default:
		r.Verdict, r.Detail = gate.Pass, fmt.Sprintf("%d of the site's %d clients succeeded on the canary", pleased, b.all)
	}
	return r
}
