package release

import (
	"cmp"
	"time"

	"sluice/internal/plain"
)

// Parts is what a release does beside the web service.
type Parts struct {
	Migration *Part  `json:"migration,omitempty"`
	Workers   []Part `json:"workers,omitempty"`
	// WatchUntil is when the watch after the promotion ends. Reverted says why it has asked for a rollback, if it has.
	WatchUntil time.Time `json:"watchUntil,omitzero"`
	Reverted   string    `json:"reverted,omitempty"`
}

// Part is a migration or one worker container.
type Part struct {
	Name   string    `json:"name"`
	State  PartState `json:"state"`
	Detail string    `json:"detail,omitempty"`
}

// PartState is how far a part has got.
type PartState string

// The states. Only a worker is put back.
const (
	PartPending PartState = "pending"
	PartRunning PartState = "running"
	PartDone    PartState = "done"
	PartFailed  PartState = "failed"
	PartPutBack PartState = "put-back"
)

// WorkerGate names the rule that a worker must stay up.
const WorkerGate = "worker"

// Migrated reports whether the migration has run, in whole or in part.
func (p Parts) Migrated() bool { return p.Migration != nil && p.Migration.State != PartPending }

// PartRow is one line about a part, for display.
type PartRow struct {
	Kind, Text string
	Tone       Tone
}

// PartRows describes the migration, each worker, and the watch after the promotion.
func (r Release) PartRows(now time.Time) (rows []PartRow) {
	add := func(kind string, p Part, untouched string) {
		tone := map[PartState]Tone{PartRunning: Busy, PartDone: Good, PartFailed: Bad}[p.State]
		text := cmp.Or(p.Detail, string(p.State))
		if p.State == PartPending && r.Phase == Ended {
			text = untouched
		}
		rows = append(rows, PartRow{kind, p.Name + ": " + text, cmp.Or(tone, Waiting)})
	}
	if m := r.Parts.Migration; m != nil {
		add("migrate", *m, "not run")
	}
	for _, worker := range r.Parts.Workers {
		add("worker", worker, "not changed")
	}
	if r.Parts.Reverted != "" {
		rows = append(rows, PartRow{"watch", "rolled back after the promotion: " + r.Parts.Reverted, Bad})
	} else if left := r.Parts.WatchUntil.Sub(now); left > 0 {
		rows = append(rows, PartRow{"watch",
			"a crash loop in the next " + plain.Span(left) + " brings back " + r.Baseline.Name, Busy})
	}
	return rows
}

// DataNote tells whoever takes a release back what became of its data, or returns "" if it touched none.
func (r Release) DataNote(restoreURL string) string {
	restore := "; if the data must go back too, follow " + cmp.Or(restoreURL, "the service's restore procedure")
	switch m := r.Parts.Migration; {
	case r.Parts.Migrated() && m.State == PartDone:
		return "The migration of " + r.Canary.Name + " ran and was not reversed" + restore
	case r.Parts.Migrated():
		return "The migration of " + r.Canary.Name + " may have been applied in part" + restore
	case m == nil && r.Request.Migration != "":
		return "Sluice neither ran nor reversed the migration that was declared" + restore
	}
	return ""
}
