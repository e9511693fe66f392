package traffic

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

func (s *strain) measure(now time.Time, router *Router, v *View) bool {
	if now.Sub(s.at) < strainWindow {
		return s.now
	}
	var total liveTraffic
	instances, healthy := 0, 0
	for _, t := range v.Targets {
		if !t.Judged || t.Canary() || t.Status.Health == api.Draining {
			continue
		}
		ended, took, _ := t.Instance.Durations()
		total.requests, total.time = total.requests+int64(ended), total.time+took
		total.open += t.Instance.InFlight.Load()
		total.failures = t.Version.Errors.Load() // the version's instances share it
		instances++
		if t.Status.Health == api.Healthy || t.Status.Control {
			healthy++
		}
	}
	if s.at.IsZero() {
		s.usual, s.last = total, total
	}
	recent := liveTraffic{total.requests - s.last.requests, total.failures - s.last.failures, total.open, total.time - s.last.time}
	s.now = 2*healthy <= instances && healthy < instances || strained(s.usual, recent) || router.Admission.Busy()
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
