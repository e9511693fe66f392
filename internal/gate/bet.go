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
	Wealth   Wealth  `json:"wealth"`
	Uncapped Wealth  `json:"uncapped"`
	Staked   float64 `json:"staked"`
	// Past starts with the newest reading that is at least Window old.
	Past []Reading `json:"past,omitempty"`

	odds odds
}

// Reading is an earlier wealth, plus the stakes placed since.
type Reading struct {
	At     time.Duration `json:"at"`
	Wealth Wealth        `json:"wealth"`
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
func (b *Bet) advance(now time.Duration, staked float64) {
	if staked > b.Staked {
		each := (staked - b.Staked) / float64(len(alternatives))
		b.Staked = staked
		b.Wealth.add(each)
		b.Uncapped.add(each)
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

// score settles bad events that were routed at one share, and reports whether the cap held a wealth back.
func (b *Bet) score(now time.Duration, share, canary, baseline, growth float64) (held bool) {
	if len(b.Past) == 0 {
		return false
	}
	b.forget(now)
	odds := b.odds.at(share)
	for i := range b.Wealth {
		factor := min(math.Exp(canary*odds.canary[i]+baseline*odds.baseline[i]), maxWealth)
		b.Uncapped[i] = min(b.Uncapped[i]*factor, maxWealth)
		grown, ceiling := b.Wealth[i]*factor, max(b.Past[0].Wealth[i]*growth, b.Wealth[i])
		held = held || grown > ceiling
		b.Wealth[i] = min(grown, ceiling, maxWealth)
	}
	return held
}

// forfeit gives up the wealth. What was staked stays spent.
func (b *Bet) forfeit() { *b = Bet{Staked: b.Staked} }

func (b Bet) clone() Bet {
	b.Past = slices.Clone(b.Past)
	return b
}
