package gateway

import (
	"hash/crc64"
	"maps"
	"math"
	"slices"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/proxy"
	"sluice/internal/routing"
)

// The values of X-Sluice-Variant.
const (
	baselineVariant = "baseline"
	canaryVariant   = "canary"
)

// view is a service at one moment, worked out so that a request has only to look things up.
type view struct {
	spec    api.Service
	static  bool
	epoch   int64
	targets []*target

	// guard is nil before the first release. State is its state when the view was made.
	guard      *guard.Guard
	state      api.GuardState
	gates      gate.Config
	conditions guard.Conditions
	// The guard can mask the canary inside any request, so the table for that is kept ready.
	open, masked *routing.Table
	// preview holds the canary for requests with the secret. It is nil when there are to be none.
	preview       *routing.Table
	previewSecret string

	// former holds the release's baseline at any weight. It is nil when there is no guard.
	former *routing.Table
	files  fileSources

	stickiness
}

// target is an instance as one view sees it. Routing knows it by its index.
type target struct {
	instance *instance
	upstream *proxy.Upstream
	status   api.InstanceStatus
	// open and masked are its weight in each of the view's tables.
	open, masked api.EffectiveWeight

	variant string
	part    guard.Arm
	// judged is set for the two arms of a release in progress.
	judged bool
	arm    *armSeries
	server []string
}

func (v *view) table() *routing.Table {
	if v.guard.Masked() {
		return v.masked
	}
	return v.open
}

// watching reports whether a release is in progress.
func (v *view) watching() bool {
	return v.guard != nil && v.state != api.Tripped && v.state != api.Committed
}

func (v *view) weights() []api.EffectiveWeight {
	masked, weights := v.guard.Masked(), make([]api.EffectiveWeight, len(v.targets))
	for i, t := range v.targets {
		if weights[i] = t.open; masked {
			weights[i] = t.masked
		}
	}
	return weights
}

// rebuild publishes a new view. The caller holds s.mu.
func (s *service) rebuild() {
	settings, spec := s.gateway.settings.Load(), s.record.Spec
	v := &view{spec: spec, static: s.record.Static, epoch: s.record.Epoch, guard: s.guard}
	policy := routing.Policy{
		DefaultVersion: spec.DefaultVersion, Strict: spec.StrictVersion, PingTolerance: spec.PingTolerance.Std(),
		RoundRobin: spec.TieBreaker == api.RoundRobin, Region: settings.Region, Neighbours: settings.Neighbours,
	}
	// What the guard has decided takes effect now, though it may not be stored yet.
	open, masked := s.weigher(new(s.record.clone())), s.weigher(new(s.record.clone()))
	var release api.Guard
	var status api.GuardStatus
	if s.guard != nil {
		release, status = s.guard.Spec(), s.guard.Status(time.Now())
		v.state, v.gates = status.State, release.Gates
		open.follow(status)
		if masked.follow(status); v.state != api.Tripped {
			masked.restoreBaseline(status.Baseline)
		}
		if v.state != api.Committed {
			policy.Baseline, policy.Canary = status.Baseline, status.Canary
		}
	}

	var openPool, maskedPool, previewPool, formerPool []routing.Instance
	for _, id := range slices.Sorted(maps.Keys(s.instances)) {
		t := s.target(id, v, policy)
		o, m := t.candidate(open, &t.open), t.candidate(masked, &t.masked)
		p := routing.Instance{Version: o.Version, Condition: o.Condition}
		if t.variant == canaryVariant {
			p.Weight, m.Standby, t.masked.EffectiveWeight = 1, true, 0
			if v.state == api.Tripped {
				o.Weight, m.Weight, t.open.EffectiveWeight, t.open.Assigned = 0, 0, 0, 0
			}
		}
		f := routing.Instance{Version: o.Version, Condition: o.Condition, Control: o.Control}
		if o.Version == status.Baseline {
			f.Weight = 1
		}
		formerPool = append(formerPool, f)
		v.conditions.Control = v.conditions.Control || t.part == guard.Control
		t.masked.Assigned = t.open.Assigned
		if serves := o.Condition <= routing.Degraded; serves && t.variant == canaryVariant {
			v.conditions.Canaries++
		} else if serves && o.Version == status.Baseline && m.Weight > 0 && !o.Control {
			v.conditions.BaselineCanServe = true
		}
		v.targets = append(v.targets, t)
		openPool, maskedPool, previewPool = append(openPool, o), append(maskedPool, m), append(previewPool, p)
	}

	v.open, v.files = routing.Compile(policy, openPool), s.sourcesOfFiles(v, status)
	v.reportControls()
	if s.guard != nil {
		v.masked, v.former = routing.Compile(policy, maskedPool), routing.Compile(routing.Policy{}, formerPool)
		v.conditions.Share = open.canaryShare(status)
		// Time in which routing passes the canary over, as degraded or far away, is not bake.
		v.conditions.CanaryCanServe = v.conditions.Canaries > 0 && (v.conditions.Share == 0 || v.open.Pool("").CanaryShare() > 0)
		s.guard.Tick(time.Now(), v.conditions)
	}
	if policy.Canary != "" && v.state != api.Tripped && release.PreviewSecret != "" {
		v.preview, v.previewSecret = routing.Compile(routing.Policy{}, previewPool), release.PreviewSecret
	}
	v.stickiness = s.stickiness(v, release)
	s.routes.Use(spec.Routes)
	s.view.Store(v)
}

// reportControls shows the weight that routing moves from the baseline to its controls.
func (v *view) reportControls() {
	if !slices.ContainsFunc(v.targets, func(t *target) bool { return t.status.Control }) {
		return
	}
	pool, reasons, total := v.open.Pool(""), v.open.Explain(""), 0
	for i, t := range v.targets {
		if t.status.Control {
			t.open.EffectiveWeight, t.masked.EffectiveWeight = 0, 0
		} else if reasons[i] == "" {
			total += t.open.EffectiveWeight
		}
	}
	for i, t := range v.targets {
		if pool.DuelShare() > 0 && t.judged && t.variant == baselineVariant && reasons[i] == "" {
			t.open.EffectiveWeight = int(math.Round(pool.Share(i) * float64(total)))
		}
	}
}

func (s *service) target(id string, v *view, policy routing.Policy) *target {
	settings, in, stored := s.gateway.settings.Load(), s.instances[id], s.record.Instances[id]
	in.connectWith(proxy.Options{
		Protocol: proxy.Protocol(v.spec.Protocol), Roots: settings.roots,
		ConnectTimeout: v.spec.ConnectTimeout.Or(defaultConnectTimeout), ResponseTimeout: v.spec.ResponseTimeout.Or(defaultResponseTimeout),
	})
	t := &target{
		instance: in, upstream: in.upstream, variant: baselineVariant,
		judged: stored.Version == policy.Baseline || stored.Version == policy.Canary,
		status: api.InstanceStatus{Instance: stored.Instance, ID: id, Health: in.health, Detail: in.detail, Unconfirmed: in.unconfirmed || in.unseen},
	}
	t.status.Followed = stored.Followed
	if stored.Draining {
		t.status.Health = api.Draining
	} else if in.expired {
		t.status.Health, t.status.Detail = api.Unhealthy, "its registration has expired"
	}
	switch {
	case stored.Version == policy.Canary && stored.Late:
		t.variant, t.part = canaryVariant, guard.Newcomer
	case stored.Version == policy.Canary:
		t.variant, t.part = canaryVariant, guard.Canary
	case stored.Version == policy.Baseline && stored.Control:
		t.part = guard.Control
	}
	if settings.ServerHeader {
		t.server = []string{"stellaops/" + s.name + "/" + stored.Version}
	}
	t.arm = s.arm(armKey{stored.Version, t.variant}, v.gates)
	t.open = api.EffectiveWeight{Service: s.name, Version: stored.Version, InstanceID: id, Health: t.status.Health}
	t.masked = t.open
	return t
}

var (
	sources = map[routing.Source]api.Source{
		routing.Advertised: api.Advertised, routing.VersionOverride: api.VersionOverride, routing.InstanceOverride: api.InstanceOverride,
	}
	conditions = map[api.Health]routing.Condition{
		api.Healthy: routing.Healthy, api.Degraded: routing.Degraded,
		api.Starting: routing.Down, api.Unhealthy: routing.Down, api.Draining: routing.Draining,
	}
)

// candidate describes the target to routing under one set of weights, and notes the weight in report.
func (t *target) candidate(w weigher, report *api.EffectiveWeight) routing.Instance {
	weight, source := w.weigh(t.status.ID)
	report.EffectiveWeight, report.Assigned, report.Source = weight, weight, sources[source]
	condition := conditions[t.status.Health]
	if t.status.Health == api.Unhealthy && t.instance.stalled && !t.instance.expired {
		condition = routing.Stalled
	}
	return routing.Instance{
		Version: t.status.Version, Region: t.status.Region, Condition: condition,
		Weight: weight, Overridden: source != routing.Advertised, Ping: t.instance.ping,
		Control: t.status.Control, Late: t.part == guard.Newcomer, Seed: crc64.Checksum([]byte(t.status.ID), crc64.MakeTable(crc64.ISO)),
	}
}
