package pages

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"sluice/internal/gate"
	"sluice/internal/release"
)

// maxPoints keeps the page of a day-long bake small.
const maxPoints = 150

// Plots draws share, error rate, latency and evidence. A release without readings has none.
func (d ReleaseData) Plots(now time.Time) []Plot {
	if len(d.Samples) == 0 {
		return nil
	}
	p := period{d.StartedAt, d.StartedAt.Add(d.Elapsed(now))}
	buckets := slices.Collect(slices.Chunk(d.Samples, (len(d.Samples)+maxPoints-1)/maxPoints))
	baseline := func(s release.Sample) gate.Traffic { return s.Baseline }
	canary := func(s release.Sample) gate.Traffic { return s.Canary }
	return []Plot{
		p.plot("Canary's share of traffic", "%", 10, series{Label: "canary", Class: "canary", points: shares(d.Events, p)}),
		p.plot("Error rate", "%", 1,
			series{Label: "baseline", Class: "baseline", points: errorRates(buckets, baseline)},
			series{Label: "canary", Class: "canary", points: errorRates(buckets, canary)}),
		p.plot("Latency", " ms", 1,
			series{Label: "baseline p50", Class: "baseline dashed", points: peaks(buckets, measured(func(s release.Sample) float64 { return s.Baseline.P50 }))},
			series{Label: "p95", Class: "baseline", points: peaks(buckets, measured(func(s release.Sample) float64 { return s.Baseline.P95 }))},
			series{Label: "canary p50", Class: "canary dashed", points: peaks(buckets, measured(func(s release.Sample) float64 { return s.Canary.P50 }))},
			series{Label: "p95", Class: "canary", points: peaks(buckets, measured(func(s release.Sample) float64 { return s.Canary.P95 }))}),
		p.plot("Evidence (a gate fires at 100%)", "%", 100, evidence(d.Samples, buckets)...),
	}
}

// shares follows the timeline, which has the exact moment of each change.
func shares(events []release.Event, p period) []point {
	points := []point{{p.from, 0}}
	step := func(at time.Time, percent float64) {
		points = append(points, point{at, points[len(points)-1].value}, point{at, percent})
	}
	for _, e := range events {
		if e.Percent != points[len(points)-1].value {
			step(e.At, e.Percent)
		}
	}
	return append(points, point{p.to, points[len(points)-1].value})
}

// errorRates turns running totals into the rate within each bucket.
func errorRates(buckets [][]release.Sample, arm func(release.Sample) gate.Traffic) (points []point) {
	var before gate.Traffic
	for _, bucket := range buckets {
		last := bucket[len(bucket)-1]
		after := arm(last)
		// Totals fall back a little when a gateway restarts from its last saved state.
		if requests, errors := after.Requests-before.Requests, after.Errors-before.Errors; requests > 0 && errors >= 0 {
			points = append(points, point{last.At, min(100, 100*float64(errors)/float64(requests))})
		}
		before = after
	}
	return points
}

type reading func(release.Sample) (value float64, ok bool)

func measured(latency func(release.Sample) float64) reading {
	return func(s release.Sample) (float64, bool) { return latency(s), latency(s) > 0 }
}

// peaks keeps each bucket's highest reading, so that thinning hides no spike.
func peaks(buckets [][]release.Sample, read reading) (points []point) {
	for _, bucket := range buckets {
		var peak *point
		for _, s := range bucket {
			if value, ok := read(s); ok && (peak == nil || value >= peak.value) {
				peak = &point{s.At, value}
			}
		}
		if peak != nil {
			points = append(points, *peak)
		}
	}
	return points
}

func evidence(samples []release.Sample, buckets [][]release.Sample) (lines []series) {
	gates := map[string]float64{}
	for _, s := range samples {
		maps.Copy(gates, s.Evidence)
	}
	for i, name := range slices.Sorted(maps.Keys(gates)) {
		lines = append(lines, series{Label: name, Class: fmt.Sprintf("gate%d", i%6), points: peaks(buckets, func(s release.Sample) (float64, bool) {
			share, ok := s.Evidence[name]
			return 100 * min(share, 1), ok
		})})
	}
	return lines
}
