package api

import (
	"sluice/internal/gate"
	"sluice/internal/gateway/route"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// PreviewHeader carries a guard's PreviewSecret.
const PreviewHeader = "X-Sluice-Preview"

// Guard arms the gates for one release. Repeating it within an epoch keeps the evidence.
type Guard struct {
	Release  string            `json:"release"`
	Epoch    int64             `json:"epoch"`
	Baseline string            `json:"baseline"`
	Canary   string            `json:"canary"`
	Gates    gate.Config       `json:"gates,omitzero"`
	Lease    timespan.Duration `json:"lease,omitempty"`
	// PreviewSecret, sent as X-Sluice-Preview, reaches the canary at any weight. No reply holds it.
	PreviewSecret string `json:"previewSecret,omitempty"`
	// Changes lists the routes whose responses the release means to change. It never excuses a failure.
	Changes []route.Pattern `json:"changes,omitempty"`
	Replay  ReplayTerms     `json:"replay,omitzero"`
	// Sequence rises with each step. A higher one restarts the step's counts and ends a lapse or a
	// fall-back; a lower one is stale.
	Sequence int64 `json:"sequence,omitempty"`
	// PlannedBake is the whole plan's bake time, over which the gates spread their stakes.
	PlannedBake timespan.Duration `json:"plannedBake,omitempty"`
	// NoControl has the gates stop waiting for a control that has gone.
	NoControl bool `json:"noControl,omitempty"`
	// Gateways is how many guards watch this release and share its false-rollback budget.
	Gateways int `json:"gateways,omitempty"`
	// Confirm, if set, suspends the canary whenever no renewal has come for this long, and after a
	// restart. It bounds how long a gateway can miss a trip on another.
	Confirm timespan.Duration `json:"confirm,omitempty"`
}

// GuardState is what the guard lets the canary do.
type GuardState string

// The guard's states. Tripped and Committed are final for their epoch.
const (
	Watching  GuardState = "watching"
	Suspended GuardState = "suspended"
	Tripped   GuardState = "tripped"
	Lapsed    GuardState = "lapsed"
	Committed GuardState = "committed"
)

// Trip stops a canary for good. Every field is optional.
type Trip struct {
	// Epoch, if set, must be the guard's.
	Epoch int64 `json:"epoch,omitempty"`
	// Outcome is how the release ends, if not as rolled back.
	Outcome release.Outcome `json:"outcome,omitempty"`
	// Gate names the gate or alert that fired, if one did.
	Gate    string `json:"gate,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Actor   string `json:"actor,omitempty"`
	NoBlock bool   `json:"noBlock,omitempty"`
	// Automatic trips are refused while no baseline instance can serve.
	Automatic bool `json:"automatic,omitempty"`
	// Force also trips a committed guard: another gateway tripped before it could commit.
	Force bool `json:"force,omitempty"`
}

// Resume is the optional body of resume.
type Resume struct {
	Epoch int64 `json:"epoch,omitempty"`
	// Gates, if any are named, are the only ones whose failures are accepted.
	Gates []string `json:"gates,omitempty"`
}

// Epoch is the optional body of renew and commit.
type Epoch struct {
	Epoch int64 `json:"epoch,omitempty"`
}

// GuardStatus is the reply to every guard call.
type GuardStatus struct {
	Release  string     `json:"release"`
	Epoch    int64      `json:"epoch"`
	Sequence int64      `json:"sequence"`
	Baseline string     `json:"baseline"`
	Canary   string     `json:"canary"`
	State    GuardState `json:"state"`
	// Revision rises when the state changes or a gate fails. GET ?after= waits for that.
	Revision int64 `json:"revision"`
	// Watched is the time in this step that counts as bake: the canary was eligible for traffic, and
	// so was the baseline unless its weight was 0.
	Watched timespan.Duration `json:"watched"`
	// Served counts the canary's responses below 400 in this step.
	Served          int64        `json:"served"`
	BaselineTraffic gate.Traffic `json:"baselineTraffic"`
	CanaryTraffic   gate.Traffic `json:"canaryTraffic"`
	// ControlTraffic is the part of BaselineTraffic that the control served.
	ControlTraffic gate.Traffic  `json:"controlTraffic,omitzero"`
	Gates          []gate.Report `json:"gates"`
	Trip           *Trip         `json:"trip,omitempty"`
	// Replays is nil unless the gateway has begun to replay.
	Replays *gate.Replays `json:"replays,omitempty"`
	// FellBack is set once trouble at 100% has sent traffic back to the last split. FellBackFor says what it was.
	FellBack    bool   `json:"fellBack,omitempty"`
	FellBackFor string `json:"fellBackFor,omitempty"`
	// BaselineDown is set while no baseline instance can serve, so that nothing automatic stops the canary.
	BaselineDown bool `json:"baselineDown,omitempty"`
	// CanaryDown is set while no canary instance can serve.
	CanaryDown bool `json:"canaryDown,omitempty"`
	// Pool is this gateway's part of each comparison that sluiced weighs across gateways, by gate name.
	Pool map[string]gate.Contribution `json:"pool,omitempty"`
	// RoutePool is the same for the routes that have had a bad event.
	RoutePool []RouteEvidence `json:"routePool,omitempty"`
}
