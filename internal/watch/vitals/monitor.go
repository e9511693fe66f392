// Package vitals reads the logs and statistics of a release's containers, for the gates that judge its processes.
package vitals

import (
	"context"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gate/process"
	"sluice/internal/rollout"
)

// readTimeout bounds one reading of all the containers.
const readTimeout = 30 * time.Second

// State is what must outlive a watch. It round-trips through JSON.
type State struct {
	Gates process.Gates `json:"gates,omitzero"`
	Usage gate.Usages   `json:"usage,omitzero"`
	Marks marks         `json:"marks,omitzero"`
}

// Monitor reads in the background, since an engine may take seconds to answer. The zero value is ready.
type Monitor struct{ pending chan look }

// Poll weighs a reading if one has arrived, starts the next if it is time, and returns the gates' reports.
// baked is the time that the current step has baked.
func (m *Monitor) Poll(ctx context.Context, job rollout.Job, state *State, baked time.Duration) []gate.Report {
	compared, planned := job.Plan.ComparedBefore(job.Step)+baked, job.Plan.ComparedBefore(len(job.Plan.Steps)+1)
	splitting := job.Percent > 0 && job.Percent < 100
	select {
	case seen := <-m.pending:
		m.pending = nil
		state.Marks, state.Usage = seen.marks, seen.usage
		if splitting && seen.reading.Elapsed > 0 {
			seen.reading.Warm, seen.reading.Due = compared >= job.Settings.Gates.WarmupTime(), process.Due(compared, planned)
			state.Gates.Observe(seen.reading)
		}
	default:
	}
	if m.pending == nil && time.Since(state.Marks.At) >= process.Interval(planned) {
		m.pending = make(chan look, 1)
		go func(done chan<- look, before marks) {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			defer cancel()
			done <- read(ctx, job, before)
		}(m.pending, state.Marks)
	}
	return state.Gates.Reports(job.Settings.Gates)
}
