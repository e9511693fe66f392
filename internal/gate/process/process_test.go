package process

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/gate/logline"
)

const (
	mb       = 1_000_000
	readings = 150
)

// play gives the gates 15 minutes of readings of two equal arms, each changed by change. Their state passes
// through JSON every so often, as it does between watches.
func play(t *testing.T, gates *Gates, change func(i int, r *Reading)) map[string]gate.Report {
	t.Helper()
	for i := range readings {
		usual := Instance{Requests: 30, CPU: 30 * time.Millisecond, Memory: 50 * mb, Limit: 1000 * mb}
		log := Log{Requests: 30, Instances: 1}
		r := Reading{
			Elapsed: 6 * time.Second, Warm: i > 5, Due: i >= 135, Rate: 50, Replicas: 1,
			Canary: usual, Control: usual, Baseline: usual, CanaryLog: log, OldLog: log,
		}
		change(i, &r)
		gates.Observe(r)
		if i%20 == 0 {
			saved, err := json.Marshal(gates)
			require.NoError(t, err)
			*gates = Gates{}
			require.NoError(t, json.Unmarshal(saved, gates))
		}
	}
	reports := map[string]gate.Report{}
	for _, report := range gates.Reports(gate.Config{}) {
		reports[report.Name] = report
	}
	return reports
}

func logged(kind string, times int) []logline.Event {
	return slices.Repeat([]logline.Event{{Kind: kind, Quote: kind + ": no price"}}, times)
}

func TestEachGateFailsForItsOwnFaultAlone(t *testing.T) {
	for name, c := range map[string]struct {
		change       func(i int, r *Reading)
		gate, detail string
	}{
		"equal arms": {change: func(int, *Reading) {}},
		"a new error": {
			func(_ int, r *Reading) { r.CanaryLog.Errors = logged("KeyError", 1) },
			gate.Logs, "logged this 11 times in 330 requests, and the control 0 times in 330: KeyError: no price",
		},
		"an error in both arms": {change: func(_ int, r *Reading) { r.CanaryLog.Errors, r.OldLog.Errors = logged("A", 3), logged("A", 2) }},
		"one burst of errors": {change: func(i int, r *Reading) {
			if i == 40 || i == 41 {
				r.CanaryLog.Errors = logged("A", 1000)
			}
		}},
		"an error that comes with time, from four canaries": {change: func(_ int, r *Reading) {
			r.CanaryLog.Errors, r.CanaryLog.Instances, r.OldLog.Errors = logged("A", 4), 4, logged("A", 1)
		}},
		"four times the CPU": {
			func(_ int, r *Reading) { r.Canary.CPU *= 4 },
			gate.CPU, "takes 4 ms of CPU for each request, and the control 1 ms; at the full 50 requests a second it would need 0.2 cores",
		},
		"four times very little CPU": {
			change: func(_ int, r *Reading) { r.Canary.CPU, r.Control.CPU = 12*time.Millisecond, 3*time.Millisecond },
		},
		"less than twice the CPU": {
			change: func(_ int, r *Reading) { r.Canary.CPU, r.Control.CPU = 1900*time.Millisecond, time.Second },
		},
		"the same idle CPU, over fewer requests": {change: func(_ int, r *Reading) {
			r.Canary.CPU, r.Control.CPU, r.Control.Requests = time.Second, time.Second, 200
		}},
		"a leak": {
			func(i int, r *Reading) { r.Canary.Memory += int64(i) * 900_000 },
			gate.Memory, "at full traffic it would reach the limit of 1GB in 9m",
		},
		"the same growth in both arms": {change: func(i int, r *Reading) {
			r.Canary.Memory += int64(i) * mb
			r.Control.Memory += int64(i) * mb
		}},
		"growth that levels off": {
			change: func(i int, r *Reading) { r.Canary.Memory += int64(200 * mb * (1 - math.Exp(-float64(i)/50))) },
		},
		"a cache that is soon full":  {change: func(i int, r *Reading) { r.Canary.Memory += int64(min(i, 100)) * mb }},
		"a heap that is collected":   {change: func(i int, r *Reading) { r.Canary.Memory += int64(i%60) * 3 * mb }},
		"one step up in memory":      {change: func(i int, r *Reading) { r.Canary.Memory += int64(i/80) * 200 * mb }},
		"more memory from the start": {change: func(_ int, r *Reading) { r.Canary.Memory *= 5 }},
	} {
		t.Run(name, func(t *testing.T) {
			for name, report := range play(t, &Gates{}, c.change) {
				if name != c.gate {
					assert.Equal(t, gate.Pass, report.Verdict, report.Detail)
					continue
				}
				assert.Equal(t, gate.Fail, report.Verdict)
				assert.Equal(t, gate.Pause, report.Action)
				assert.Contains(t, report.Detail, c.detail)
			}
		})
	}
}

func TestAFastLeakDoesNotWaitForTheEnd(t *testing.T) {
	reports := play(t, &Gates{}, func(i int, r *Reading) { r.Due, r.Canary.Memory = false, int64(i+1)*5*mb })
	assert.Equal(t, gate.Fail, reports[gate.Memory].Verdict)
}

func TestAcceptingOneErrorLeavesTheOthersWatched(t *testing.T) {
	gates := &Gates{}
	play(t, gates, func(_ int, r *Reading) { r.CanaryLog.Errors = logged("KeyError", 1) })
	gates.Accept(gate.Logs)
	assert.Equal(t, gate.Pass, play(t, gates, func(_ int, r *Reading) { r.CanaryLog.Errors = logged("KeyError", 1) })[gate.Logs].Verdict)
	report := play(t, gates, func(_ int, r *Reading) { r.CanaryLog.Errors = logged("TypeError", 1) })[gate.Logs]
	assert.Equal(t, gate.Fail, report.Verdict)
	assert.Contains(t, report.Detail, "TypeError")
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	reports := play(t, &Gates{}, func(_ int, r *Reading) { r.LogsError, r.StatsError = "the driver is none", "no cgroup" })
	assert.Equal(t, "not checked: the driver is none", reports[gate.Logs].Detail)
	assert.Equal(t, "not checked: no cgroup", reports[gate.CPU].Detail)
}

func TestTheStateIsBoundedAndKeepsAFrequentError(t *testing.T) {
	gates := &Gates{}
	report := play(t, gates, func(i int, r *Reading) {
		r.CanaryLog.Errors = logged("KeyError", 2)
		for n := range 100 {
			r.OldLog.Errors = append(r.OldLog.Errors, logged(fmt.Sprint("Error", i, "-", n), 1)...)
		}
	})[gate.Logs]
	assert.Len(t, gates.Logs.Templates, mostTemplates)
	assert.LessOrEqual(t, len(gates.Memory.Points), mostPoints)
	assert.Contains(t, report.Detail, "KeyError")
	assert.Equal(t, gate.Fail, report.Verdict)
}
