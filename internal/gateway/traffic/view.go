package traffic

import (
	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/proxy"
	"sluice/internal/gateway/routing"
	"sluice/internal/gateway/series"
)

// The values of X-Sluice-Variant.
const (
	BaselineVariant = "baseline"
	CanaryVariant   = "canary"
)

// View is a service at one moment, worked out so that a request has only to look things up.
type View struct {
	Spec    api.Service
	Static  bool
	Epoch   int64
	Targets []*Target

	// Guard is nil before the first release. State is its state when the view was made.
	Guard      *guard.Guard
	State      api.GuardState
	Gates      gate.Config
	Conditions guard.Conditions
	// The guard can mask the canary inside any request, so the table for that is kept ready.
	Open, Masked *routing.Table
	// Preview holds the canary for requests with the secret. It is nil when there are to be none.
	Preview       *routing.Table
	PreviewSecret string
	// Former holds the release's baseline at any weight. It is nil when there is no guard.
	Former *routing.Table

	files fileSources
	stickiness
}

// Target is an instance as one view sees it. Routing knows it by its index.
type Target struct {
	Status api.InstanceStatus
	// Open and Masked are its weight in each of the view's tables.
	Open, Masked api.EffectiveWeight
	Arm          guard.Arm
	// Judged is set for the two versions of a release in progress.
	Judged bool

	Upstream *proxy.Upstream
	// Unreachable is told of a request that could not connect.
	Unreachable func(error)
	// Server, if set, replaces that header of its responses.
	Server []string

	// Instance outlasts the view, and so tells the instance from a later one with its id.
	Instance *series.Instance
	Version  *series.Version
}

// Canary reports whether the instance runs the version on trial.
func (t *Target) Canary() bool { return t.Arm == guard.Canary || t.Arm == guard.Newcomer }

// Variant is what the app and the metrics are told of the instance's part.
func (t *Target) Variant() string {
	if t.Canary() {
		return CanaryVariant
	}
	return BaselineVariant
}

func (v *View) table() *routing.Table {
	if v.Guard.Masked() {
		return v.Masked
	}
	return v.Open
}

// Watching reports whether a release is in progress.
func (v *View) Watching() bool {
	return v.Guard != nil && v.State != api.Tripped && v.State != api.Committed
}

// Weights returns each target's, as they stand.
func (v *View) Weights() []api.EffectiveWeight {
	masked, weights := v.Guard.Masked(), make([]api.EffectiveWeight, len(v.Targets))
	for i, t := range v.Targets {
		weights[i] = t.Open
		if masked {
			weights[i] = t.Masked
		}
	}
	return weights
}
