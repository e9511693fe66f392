package workflows

import (
	"cmp"
	"fmt"
	"strings"

	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"sluice/internal/outside/temporal"
	"sluice/internal/plain"
)

// show updates what the Temporal UI shows and searches.
func (r *run) show() {
	workflow.SetCurrentDetails(r.ctx, r.details())
	current := workflow.GetTypedSearchAttributes(r.ctx)
	var updates []sdk.SearchAttributeUpdate
	update := func(key sdk.SearchAttributeKeyKeyword, value string) {
		if old, _ := current.GetKeyword(key); old != value {
			updates = append(updates, key.ValueSet(value))
		}
	}
	update(temporal.ServiceKey, plain.Clip(r.Service, 200))
	update(temporal.VersionKey, r.Canary.Name)
	update(temporal.PhaseKey, cmp.Or(string(r.Outcome), string(r.Phase)))
	if len(updates) > 0 {
		_ = workflow.UpsertTypedSearchAttributes(r.ctx, updates...) // keywords always encode
	}
}

func (r *run) details() string {
	var out strings.Builder
	row := func(cells ...string) {
		for _, cell := range cells {
			out.WriteString("| " + plain.Markdown(plain.Clip(cell, 500)) + " ")
		}
		out.WriteString("|\n")
	}
	table := func(headings ...string) {
		row(headings...)
		out.WriteString(strings.Repeat("|---", len(headings)) + "|\n")
	}
	p := r.Progress
	table("Release", "State", "Baseline", "Canary", "Baked", "Good responses")
	row(r.ID, r.State(), r.Baseline.Name, r.Label(), plain.Span(p.Baked.Std())+" of "+p.Bake.String(),
		fmt.Sprintf("%d of %d", p.Served, p.MinRequests))
	if len(p.Gates) > 0 {
		out.WriteString("\n")
		table("Gate", "Verdict", "Canary", "Baseline", "Detail")
	}
	for _, g := range p.Gates {
		row(g.Name, string(g.Verdict), fmt.Sprintf("%d/%d", g.Canary.Bad, g.Canary.Total),
			fmt.Sprintf("%d/%d", g.Baseline.Bad, g.Baseline.Total), g.Detail)
	}
	if note := cmp.Or(r.Reason, r.NextMove()); note != "" {
		out.WriteString("\n" + plain.Markdown(note) + "\n")
	}
	return out.String()
}
