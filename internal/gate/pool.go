package gate

import (
	"math"
	"slices"
	"time"
)

// Shared is one gateway's side of a bet that all of a release's gateways make together.
type Shared struct {
	Bet Bet `json:"bet"`
	// Offered is the wealth at a moment that the baseline has settled; Next will be, once NextAt has.
	Offered Wealth        `json:"offered"`
	Next    Wealth        `json:"next"`
	NextAt  time.Duration `json:"nextAt"`
}

func (s *Shared) advance(clock Clock, staked float64, p pace) {
	s.Bet.advance(clock, staked, p)
	if clock.Settled >= s.NextAt {
		s.Offered, s.Next, s.NextAt = s.Next, s.Bet.Wealth, clock.Now
	}
}

// Contribution is what one gateway's requests multiply the pooled wealth by.
type Contribution struct {
	Factors   Wealth  `json:"factors"`
	Threshold float64 `json:"threshold"`
}

// Contribution returns this gateway's part of the pooled evidence, if the gate has several.
func (c *Comparison) Contribution() (Contribution, bool) {
	part := Contribution{Threshold: 2 / c.Terms.Alpha}
	s := &c.Shared
	for i := range part.Factors {
		// Counting the unplaced stake makes each factor start at 1, so a quiet gateway costs nothing.
		part.Factors[i] = min(s.Offered[i], s.Bet.Wealth[i])*float64(len(alternatives)) + 1 - s.Bet.Staked
	}
	return part, c.Terms.Gateways > 1 && !c.decided()
}

// Implicated reports whether this gateway could be why the pooled evidence is over its threshold.
// Whenever it is, at least one gateway is implicated.
func (c *Comparison) Implicated() bool {
	part, pooled := c.Contribution()
	return pooled && math.Pow(slices.Max(part.Factors[:]), float64(c.Terms.Gateways)) >= part.Threshold
}

// Pool weighs the evidence of several gateways. Each request is scored by just one of them, so the
// product of their wealths is itself a fair bet.
func Pool(parts []Contribution) (evidence float64) {
	for i := range alternatives {
		product := 1.0
		for _, part := range parts {
			product = min(product*part.Factors[i], maxWealth)
		}
		evidence += product / float64(len(alternatives))
	}
	return evidence
}
