package release

import (
	"time"

	"sluice/internal/gate"
	"sluice/internal/timespan"
)

// Names that Temporal's clients use.
const (
	TaskQueue     = "sluice"
	WorkflowName  = "Release"
	ResumeName    = "Resume"
	ReconcileName = "Reconcile"
	StatusQuery   = "status"
)

// Phase is where in the runbook a release stands.
type Phase string

// The phases, in order.
const (
	Queued           Phase = "queued"
	Preflight        Phase = "preflight"
	Migrating        Phase = "migrating"
	Starting         Phase = "starting"
	Baking           Phase = "baking"
	Paused           Phase = "paused"
	AwaitingApproval Phase = "awaiting-approval"
	// Holding is the time at 100% before the commit.
	Holding Phase = "holding"
	// Promoting follows the commit: there is no way back but a rollback.
	Promoting Phase = "promoting"
	Aborting  Phase = "aborting"
	Ended     Phase = "ended"
)

// Outcome is how a release ended.
type Outcome string

// The outcomes.
const (
	Promoted     Outcome = "promoted"
	Unchanged    Outcome = "unchanged"
	Rehearsed    Outcome = "rehearsed"
	RolledBack   Outcome = "rolled-back"
	Refused      Outcome = "refused"
	Inconclusive Outcome = "inconclusive"
	Failed       Outcome = "failed"
	Cancelled    Outcome = "cancelled"
)

// ExitCode is the status that `sluice release` exits with.
func (o Outcome) ExitCode() int {
	switch o {
	case Promoted, Unchanged, Rehearsed:
		return 0
	case RolledBack:
		return 3
	case Refused:
		return 4
	case Inconclusive:
		return 5
	default:
		return 1
	}
}

// Release is the ledger's record of one request.
type Release struct {
	ID         string  `json:"id"`
	WorkflowID string  `json:"workflowId"`
	RunID      string  `json:"runId"`
	Request    Request `json:"request"`
	Status
	StartedAt time.Time `json:"startedAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	Progress  Progress  `json:"progress,omitzero"`
	Parts     Parts     `json:"parts,omitzero"`
	// CanaryLog is the last lines that a stopped canary wrote, with its variables' values masked.
	CanaryLog string `json:"canaryLog,omitempty"`
	// Replaced is the release whose version this one's promotion took the place of.
	Replaced string `json:"replaced,omitempty"`
}

// Status is the part of a release that its workflow decides, and the reply to the status query.
type Status struct {
	Service  string  `json:"service"`
	Phase    Phase   `json:"phase"`
	Outcome  Outcome `json:"outcome,omitempty"`
	Reason   string  `json:"reason,omitempty"`
	Baseline Version `json:"baseline,omitzero"`
	Canary   Version `json:"canary,omitzero"`
	Plan     Plan    `json:"plan,omitzero"`
	// Step counts the plan's steps from 1. It is 0 before the first and one past the last at 100%.
	Step    int     `json:"step"`
	Percent float64 `json:"percent"`
}

// Progress is the latest reading of the step being baked.
type Progress struct {
	Baked       timespan.Duration `json:"baked"`
	Bake        timespan.Duration `json:"bake"`
	Served      int64             `json:"served"`
	MinRequests int64             `json:"minRequests"`
	// Replays covers the release, except for its Served, which like the one above covers the step.
	Replays gate.Replays `json:"replays,omitzero"`
	// Needs lists what the step still waits for, beyond its bake time.
	Needs []string `json:"needs,omitempty"`
	// Deadline is when the step gives up waiting for those. It is zero while the step is idle or needs nothing.
	Deadline time.Time    `json:"deadline,omitzero"`
	Baseline gate.Traffic `json:"baseline"`
	Canary   gate.Traffic `json:"canary"`
	// Control is the part of Baseline that the control served.
	Control gate.Traffic  `json:"control,omitzero"`
	Usage   gate.Usages   `json:"usage,omitzero"`
	Gates   []gate.Report `json:"gates,omitempty"`
}

// Sample is one point of a release's plots. Traffic counts run from the start of the release.
type Sample struct {
	At       time.Time    `json:"at"`
	Percent  float64      `json:"percent"`
	Baseline gate.Traffic `json:"baseline"`
	Canary   gate.Traffic `json:"canary"`
	Control  gate.Traffic `json:"control,omitzero"`
	Usage    gate.Usages  `json:"usage,omitzero"`
	// Evidence is each statistical gate's evidence as a share of its threshold.
	Evidence map[string]float64 `json:"evidence,omitempty"`
}
