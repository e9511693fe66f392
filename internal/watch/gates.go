package watch

import (
	"context"
	"encoding/json"
	"time"

	"sluice/internal/bake"
	"sluice/internal/gate"
	"sluice/internal/outside/promql"
	"sluice/internal/release"
	"sluice/internal/rollout"
	"sluice/internal/watch/vitals"
)

// memory is what one watch leaves for the next, through a crash too. It is stored as JSON.
type memory struct {
	bake.Tally
	SampledAt  time.Time
	Queries    map[string]*promql.State
	Containers containerWatch
	Vitals     vitals.State
	// Quotes holds the log lines that go with each gate that has failed and not ended the release.
	Quotes map[string]string
	// Withheld is set while a gate on the processes keeps traffic from the canary.
	Withheld bool
}

func (m *memory) load(ctx context.Context, j rollout.Job) error {
	saved, err := j.Ledger.Checkpoint(ctx, j.ID)
	if err != nil {
		return err
	}
	m.Queries = map[string]*promql.State{}
	if err := json.Unmarshal(saved, m); err != nil {
		return err
	}
	for _, query := range j.Settings.Queries {
		if m.Queries[query.Name] == nil {
			m.Queries[query.Name] = &promql.State{}
		}
	}
	return nil
}

// nextStep arms again the gates whose failure an operator accepted for the last step.
func (m *memory) nextStep() {
	for _, state := range m.Queries {
		state.NextStep()
	}
}

// accept waives a gate's failure for the rest of the step.
func (m *memory) accept(name string) {
	if state := m.Queries[name]; state != nil {
		state.Resume()
	}
	m.Vitals.Gates.Accept(name)
	if name == gate.Container {
		m.Containers.Fault = ""
	}
}

// ownGates runs the gates that sluiced judges itself. Each adds its report, and names its source if that did not answer.
func (w *Watch) ownGates(ctx context.Context, o *bake.Observation) {
	w.containerGate(ctx, o)
	if !w.Request.Rollback {
		w.processGates(ctx, o)
		w.queryGates(ctx, o)
	}
}

func (w *Watch) containerGate(ctx context.Context, o *bake.Observation) {
	report, err := w.containerRule(ctx)
	o.Gates = append(o.Gates, report)
	if err != nil {
		o.Blind = append(o.Blind, "an answer from Docker: "+err.Error())
	}
	if lost := w.memory.Containers.Lost; lost != "" {
		o.Lost, o.TakenDown = release.End(release.Failed, "%s", lost), lost == takenDownReason
	}
}

func (w *Watch) queryGates(ctx context.Context, o *bake.Observation) {
	if w.Steering.Step == 0 { // the canary has had no traffic to ask about
		return
	}
	subject := promql.Subject{Service: w.Service, Baseline: w.Baseline.Name, Canary: w.Canary.Name, PlannedBake: w.Plan.BakeTime()}
	for _, query := range w.Settings.Queries {
		if w.Prometheus == nil {
			o.Blind = append(o.Blind, "prometheus.url in sluice.yaml, for "+query.Name)
			continue
		}
		report, reachable := w.Prometheus.Evaluate(ctx, query, subject, w.memory.Queries[query.Name], time.Now())
		o.Gates, o.Queries = append(o.Gates, report), append(o.Queries, query.Name)
		if !reachable && report.Action != gate.Notify {
			o.Blind = append(o.Blind, "an answer from Prometheus for "+query.Name)
		}
	}
}
