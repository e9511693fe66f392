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

const mebibyte = 1 << 20

// arm picks one arm's figures out of a sample.
type arm struct {
	name string
	of   func(release.Sample) (gate.Traffic, gate.Usage)
}

var arms = []arm{
	{"baseline", func(s release.Sample) (gate.Traffic, gate.Usage) { return s.Baseline, s.Usage.Baseline }},
	{"control", func(s release.Sample) (gate.Traffic, gate.Usage) { return s.Control, s.Usage.Control }},
	{"canary", func(s release.Sample) (gate.Traffic, gate.Usage) { return s.Canary, s.Usage.Canary }},
}

func (a arm) traffic(s release.Sample) gate.Traffic {
	traffic, _ := a.of(s)
	return traffic
}

func (a arm) usage(s release.Sample) gate.Usage {
	_, usage := a.of(s)
	return usage
}

// Plots draws the share, each arm's figures and the evidence. It leaves out what was never measured.
func (d ReleaseData) Plots(now time.Time) []Plot {
	if len(d.Samples) == 0 {
		return nil
	}
	p := period{d.StartedAt, d.StartedAt.Add(d.Elapsed(now))}
	buckets := slices.Collect(slices.Chunk(d.Samples, (len(d.Samples)+maxPoints-1)/maxPoints))
	var failures, latency, cpu, memory []series
	for _, a := range arms {
		line := func(label, style string, read func(release.Sample) float64) series {
			return series{Label: a.name + label, Class: a.name + style, points: peaks(buckets, measured(read))}
		}
		failures = append(failures, series{Label: a.name, Class: a.name, points: errorRates(buckets, a.traffic)})
		latency = append(latency,
			line(" p50", " dashed", func(s release.Sample) float64 { return a.traffic(s).P50 }),
			line(" p95", "", func(s release.Sample) float64 { return a.traffic(s).P95 }))
		cpu = append(cpu, line("", "", func(s release.Sample) float64 { return 100 * a.usage(s).Cores }))
		memory = append(memory, line("", "", func(s release.Sample) float64 { return float64(a.usage(s).Memory) / mebibyte }))
	}
	plots := []Plot{
		p.plot("Canary's share of traffic", "%", 10, series{Label: "canary", Class: "canary", points: shares(d.Events, p)}),
		p.plot("Error rate", "%", 1, failures...),
		p.plot("Latency", " ms", 1, latency...),
		p.plot("CPU of one instance (100% is one core)", "%", 1, cpu...),
		p.plot("Memory of one instance, in MiB", "", 1, memory...),
		p.plot("Evidence (a gate fires at 100%)", "%", 100, evidence(d.Samples, buckets)...),
	}
	return slices.DeleteFunc(plots, func(plot Plot) bool { return len(plot.Series) == 0 })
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

// measured takes zero to mean that nothing was measured.
func measured(figure func(release.Sample) float64) reading {
	return func(s release.Sample) (float64, bool) { return figure(s), figure(s) > 0 }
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
		lines = append(lines, series{Label: name, Class: gateClass(i), points: peaks(buckets, func(s release.Sample) (float64, bool) {
			share, ok := s.Evidence[name]
			return 100 * min(share, 1), ok
		})})
	}
	return lines
}

// gateClass tells gates apart by six colours, and then by the same ones dashed.
func gateClass(i int) string {
	const colours = 6
	class := fmt.Sprint("gate", i%colours)
	if i/colours%2 == 1 {
		class += " dashed"
	}
	return class
}
