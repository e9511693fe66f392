package gate

import "math"

// boldness is the part of its wealth that each alternative risks on one request, when every request is bet on.
var boldness = Wealth{0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 0.97}

// gainsOnEvery bets that bad responses are the canary's and good ones the other arm's. Against an
// equal share, that wins two bits from each pair of requests, where the bad one alone wins one.
//
// Each request pays 1 + boldness × (arm − share) × (bad − usual) / scale, with arm and bad as 0 or 1.
// For any usual rate fixed beforehand, its mean is at most 1 unless the canary is likelier to be bad.
func gainsOnEvery(s Sample, usual float64) (gains Wealth) {
	usual = min(usual, s.Share)
	scale := s.Share * (1 - usual)
	for _, outcome := range [...]struct {
		count int64
		pays  float64
	}{
		{s.Canary.Bad, (1 - s.Share) * (1/toleratedRatio - usual) / scale},
		{s.Canary.Total - s.Canary.Bad, -(1 - s.Share) * usual / scale},
		{s.Baseline.Bad, -1},
		{s.Baseline.Total - s.Baseline.Bad, s.Share * usual / scale},
	} {
		for i := 0; i < len(gains) && outcome.count > 0; i++ {
			gains[i] += float64(outcome.count) * math.Log1p(boldness[i]*outcome.pays)
		}
	}
	return gains
}
