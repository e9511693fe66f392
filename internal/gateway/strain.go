package gateway

import (
	"time"

	"sluice/internal/gateway/api"
)

// strainWindow is how much of users' traffic each look at the strain covers.
const strainWindow = time.Second

// strain tells from users' requests to the old version when the app has nothing to spare for replays.
type strain struct {
	now bool
	// usual covers all traffic up to the first look.
	usual, last liveTraffic
	at          time.Time
}

type liveTraffic struct {
	requests, failures, open int64
	time                     time.Duration
}

func (t liveTraffic) mean() time.Duration { return t.time / time.Duration(max(t.requests, 1)) }

func (t liveTraffic) failing() float64 { return float64(t.failures) / float64(max(t.requests, 1)) }

func (s *strain) measure(now time.Time, g *Gateway, v *view) bool {
	if now.Sub(s.at) < strainWindow {
		return s.now
	}
	var total liveTraffic
	instances, healthy := 0, 0
	for _, t := range v.targets {
		if !t.judged || t.variant == canaryVariant || t.status.Health == api.Draining {
			continue
		}
		for i := range t.instance.series.buckets {
			total.requests += int64(t.instance.series.buckets[i].Load())
		}
		total.time += time.Duration(t.instance.series.microseconds.Load()) * time.Microsecond
		total.open += t.instance.inFlight.Load()
		total.failures = t.arm.errors.Load() // the version's instances share it
		instances++
		if t.status.Health == api.Healthy || t.status.Control {
			healthy++
		}
	}
	if s.at.IsZero() {
		s.usual, s.last = total, total
	}
	recent := liveTraffic{total.requests - s.last.requests, total.failures - s.last.failures, total.open, total.time - s.last.time}
	s.now = 2*healthy <= instances && healthy < instances || strained(s.usual, recent) || g.admission.open.Load() > g.Capacity().Requests/2
	s.last, s.at = total, now
	return s.now
}

// strained reports whether users have lately been failed, kept waiting or queued far more than is usual.
func strained(usual, recent liveTraffic) bool {
	const fewest = 3
	return recent.open > 2*usual.open+16 ||
		recent.failures >= fewest && recent.failing() > usual.failing()+0.2 ||
		recent.requests >= fewest && recent.mean() > 3*usual.mean()+100*time.Millisecond
}
