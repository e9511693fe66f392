package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestHealthyReleasesAreSeldomPaused(t *testing.T) {
	const runs = 100
	for _, s := range Healthy() {
		var failures []string
		for seed := range uint64(runs) {
			if report, _ := s.Run(seed); report.Name != "" {
				failures = append(failures, report.Detail)
			}
		}
		assert.LessOrEqual(t, len(failures), runs/50, "%s: %q", s.Name, failures)
		t.Logf("%s: %d of %d paused", s.Name, len(failures), runs)
	}
}

func TestRegressionsAreCaughtByTheirGate(t *testing.T) {
	const runs = 40
	for name, scenarios := range Regressions() {
		for _, s := range scenarios {
			caught, total := 0, time.Duration(0)
			for seed := range uint64(runs) {
				report, after := s.Run(seed)
				if total += after; report.Name == name {
					caught++
				}
			}
			assert.GreaterOrEqual(t, caught, runs-1, s.Name)
			t.Logf("%s: %d of %d caught, after %s on average", s.Name, caught, runs, total/runs)
		}
	}
}
