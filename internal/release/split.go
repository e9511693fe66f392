package release

import "math"

// Weights returns the weight of each baseline and each canary instance that gives the canaries,
// together, percent of the traffic. Neither passes limit.
func Weights(percent float64, baselines, canaries, limit int) (baseline, canary int) {
	full := min(100, limit)
	switch {
	case percent <= 0:
		return full, 0
	case percent >= 100:
		return 0, full
	}
	b, c := (100-percent)*float64(max(canaries, 1)), percent*float64(max(baselines, 1))
	if b == math.Trunc(b) && c == math.Trunc(c) && max(b, c) <= float64(limit) {
		return int(b), int(c)
	}
	// The smaller weight rounds worst, so it is fixed first and the larger is fitted to it.
	ratio := max(b, c) / min(b, c)
	small := max(1, math.Floor(float64(limit)/ratio))
	large := min(float64(limit), math.Round(small*ratio))
	if b > c {
		return int(large), int(small)
	}
	return int(small), int(large)
}

// PoolSize is the fewest canaries of which none carries more than a baseline instance did before.
func PoolSize(percent float64, baselines int) int {
	return max(1, int(math.Ceil(percent*float64(baselines)/100)))
}
