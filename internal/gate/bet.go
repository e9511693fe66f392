package gate

import (
	"math"
	"slices"
	"time"
)

const (
	// toleratedRatio is how much likelier than the baseline a healthy canary may be to fail.
	toleratedRatio = 1.1
	// toleratedRate is the absolute allowance, so that three errors in a million against none do not fire.
	toleratedRate = 0.0005

	// A wealth may grow by maxGrowth in Window, because one stall hits many requests at once.
	maxGrowth = 20
	// Window is the longest stall that counts as one event, and so also the length of a suspension.
	Window = 5 * time.Second

	// A burst followed by calmTime and calmRequests without further gains was a stall. A stall is as
	// likely to strike either arm, whatever their shares, so it is worth no more than a coin toss.
	calmTime      = 10 * time.Second
	calmRequests  = 8
	stallWorth    = 2
	cautiousRatio = 3

	// maxWealth keeps the figures finite, as JSON needs.
	maxWealth = 1e100
)

// alternatives are the failure ratios that a bet backs.
var alternatives = [...]float64{1.5, 2, 3, 5, 10, 30, 1000}

// Wealth holds one figure for each alternative.
type Wealth [len(alternatives)]float64

func (w *Wealth) sum() (total float64) {
	for _, v := range w {
		total += v
	}
	return total
}

func (w *Wealth) add(amount float64) {
	for i := range w {
		w[i] += amount
	}
}

// Bet wagers on where bad events land. If the canary is healthy no wager gains on average, so by
// Ville's inequality a total stake of 1 ever reaches 1/α with a chance of at most α.
type Bet struct {
	Wealth   Wealth  `json:"wealth,omitzero"`
	Uncapped Wealth  `json:"uncapped,omitzero"`
	Staked   float64 `json:"staked"`
	// Past starts with the newest reading that is at least Window old.
	Past  []Reading `json:"past,omitempty"`
	Burst Burst     `json:"burst,omitzero"`

	odds odds
}

// Reading is an earlier wealth, plus the stakes placed since.
type Reading struct {
	At     time.Duration `json:"at"`
	Wealth Wealth        `json:"wealth"`
}

// Burst follows a run of bad events that was too dense for the cap, until it proves to be a stall or not.
type Burst struct {
	Open bool `json:"open"`
	// Before is the wealth that it started from, and Since the logarithm of the gain since it ended.
	Before Wealth `json:"before"`
	Since  Wealth `json:"since"`
	// CalmAt is the bake time at which it is judged, or 0 if the next advance is to set that.
	CalmAt time.Duration `json:"calmAt"`
	// Requests counts the canary's since it ended.
	Requests int64 `json:"requests"`
}

// pace limits how fast a wealth may grow. Holding a wealth back never breaks the bound on false alarms.
type pace struct {
	perWindow, perSecond, perStall float64
}

var usualPace = pace{maxGrowth, maxWealth, stallWorth}

// root is the pace of each of several bets whose product must keep to p.
func (p pace) root(bets int) pace {
	power := 1 / float64(bets)
	return pace{math.Pow(p.perWindow, power), math.Pow(p.perSecond, power), math.Pow(p.perStall, power)}
}

// odds are the logarithms of what one bad event on each arm pays at a share.
type odds struct {
	share            float64
	canary, baseline Wealth
}

func (o *odds) at(share float64) *odds {
	if o.share == share {
		return o
	}
	o.share = share
	null := share*toleratedRatio + 1 - share
	for i, ratio := range alternatives {
		o.baseline[i] = math.Log(null / (share*ratio + 1 - share))
		o.canary[i] = o.baseline[i] + math.Log(ratio/toleratedRatio)
	}
	return o
}

// stakeBy is the total placed after some bake: half at once, 0.4 over the plan to catch a
// regression that begins late, and the last tenth over any overrun.
func stakeBy(watched, planned time.Duration) float64 {
	lengths := float64(watched) / float64(planned)
	if lengths <= 1 {
		return 0.5 + 0.4*lengths
	}
	k, part := math.Modf(lengths)
	return 1 - 0.1/k + part*0.1/(k*(k+1))
}

// advance raises the total stake and takes the once-a-second reading.
func (b *Bet) advance(clock Clock, staked float64, p pace) {
	now := clock.Now
	b.judgeBurst(clock.Watched, p)
	if staked > b.Staked {
		each := (staked - b.Staked) / float64(len(alternatives))
		b.Staked = staked
		b.Wealth.add(each)
		b.Uncapped.add(each)
		if b.Burst.Open {
			b.Burst.Before.add(each)
		}
		for i := range b.Past {
			b.Past[i].Wealth.add(each)
		}
	}
	if len(b.Past) == 0 || now-b.Past[len(b.Past)-1].At >= time.Second {
		b.read(now)
	}
}

func (b *Bet) read(now time.Duration) {
	b.forget(now)
	b.Past = append(b.Past, Reading{now, b.Wealth})
}

func (b *Bet) forget(now time.Duration) {
	for len(b.Past) > 1 && now-b.Past[1].At >= Window {
		b.Past = slices.Delete(b.Past, 0, 1)
	}
}

// gains returns the logarithms of what bad events pay that were routed at one share.
func (b *Bet) gains(share, canary, baseline float64) (gains Wealth) {
	odds := b.odds.at(share)
	for i := range gains {
		gains[i] = canary*odds.canary[i] + baseline*odds.baseline[i]
	}
	return gains
}

// score pays out. It returns the highest alternative that the window's cap held back, or 0.
func (b *Bet) score(now time.Duration, gains Wealth, p pace) (held float64) {
	if len(b.Past) == 0 {
		return 0
	}
	b.forget(now)
	oldest, newest := &b.Past[0].Wealth, &b.Past[len(b.Past)-1].Wealth
	burst := false
	for i, wealth := range b.Wealth {
		gain := gains[i]
		factor := min(math.Exp(gain), maxWealth)
		b.Uncapped[i] = min(b.Uncapped[i]*factor, maxWealth)
		grown := min(wealth*factor, max(newest[i]*p.perSecond, wealth), maxWealth)
		b.Wealth[i] = min(grown, max(oldest[i]*p.perWindow, wealth))
		if b.Wealth[i] < grown {
			held = alternatives[i]
		}
		if b.Burst.Open {
			b.Burst.Since[i] += gain
		}
		// Only a dense run can take a cautious wager to a cap.
		burst = burst || i == 0 && b.Wealth[i] < grown || alternatives[i] <= cautiousRatio && grown < wealth*factor
	}
	if burst {
		b.noteBurst()
	}
	return held
}

func (b *Bet) serve(requests int64) {
	if b.Burst.Open {
		b.Burst.Requests += requests
	}
}

func (b *Bet) noteBurst() {
	before := b.Burst.Before
	if !b.Burst.Open && len(b.Past) > 0 {
		before = b.Past[0].Wealth
	}
	b.Burst = Burst{Open: true, Before: before}
}

// judgeBurst takes back a stall's winnings, so that a few stalls far apart do not add up to a rollback.
func (b *Bet) judgeBurst(watched time.Duration, p pace) {
	switch burst := &b.Burst; {
	case !burst.Open:
	case burst.CalmAt == 0:
		burst.CalmAt = watched + calmTime
	case watched >= burst.CalmAt && burst.Requests >= calmRequests:
		for i, gain := range burst.Since {
			if gain >= 0 {
				continue
			}
			b.Wealth[i] = min(b.Wealth[i], burst.Before[i]*p.perStall*math.Exp(gain))
			for j := range b.Past {
				b.Past[j].Wealth[i] = min(b.Past[j].Wealth[i], b.Wealth[i])
			}
		}
		*burst = Burst{}
	}
}

// forfeit gives up the wealth. What was staked stays spent.
func (b *Bet) forfeit() { *b = Bet{Staked: b.Staked} }

func (b Bet) clone() Bet {
	b.Past = slices.Clone(b.Past)
	return b
}
