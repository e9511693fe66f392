package pages

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice/internal/gate"
	"sluice/internal/release"
)

func TestErrorRatesAreThoseOfEachIntervalAndSkipAReset(t *testing.T) {
	var samples []release.Sample
	for _, totals := range [][2]int64{{100, 0}, {200, 50}, {200, 50}, {150, 40}, {250, 41}} {
		samples = append(samples, release.Sample{Canary: gate.Traffic{Requests: totals[0], Errors: totals[1]}})
	}
	rates := errorRates(slices.Collect(slices.Chunk(samples, 1)), func(s release.Sample) gate.Traffic { return s.Canary })
	assert.Equal(t, []point{{value: 0}, {value: 50}, {value: 1}}, rates)
}

func TestADayOfReadingsIsThinnedAndKeepsItsSpike(t *testing.T) {
	var data ReleaseData
	for i := range 86400 {
		data.Samples = append(data.Samples, release.Sample{At: data.StartedAt.Add(time.Duration(i) * time.Second), Canary: gate.Traffic{P95: 10}})
	}
	data.Samples[1234].Canary.P95 = 900
	latency := data.Plots(data.StartedAt.Add(24 * time.Hour))[1] // without requests, there is no plot of errors
	assert.LessOrEqual(t, len(latency.Series[0].points), maxPoints)
	assert.Equal(t, "1000 ms", latency.Y[2].Label)
}
