package gateway

import (
	"hash/crc64"
	"maps"
	"math"
	"slices"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/proxy"
	"sluice/internal/gateway/routing"
	"sluice/internal/gateway/series"
	"sluice/internal/gateway/traffic"
)

// rebuild publishes a new view. The caller holds s.mu.
func (s *service) rebuild() {
	settings, spec := s.gateway.settings.Load(), s.record.Spec
	v := &traffic.View{Spec: spec, Static: s.record.Static, Epoch: s.record.Epoch, Guard: s.guard}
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
		v.State, v.Gates = status.State, release.Gates
		open.follow(status)
		if masked.follow(status); v.State != api.Tripped {
			masked.restoreBaseline(status.Baseline)
		}
		if v.State != api.Committed {
			policy.Baseline, policy.Canary = status.Baseline, status.Canary
		}
	}

	var openPool, maskedPool, previewPool, formerPool []routing.Instance
	for _, id := range slices.Sorted(maps.Keys(s.instances)) {
		t := s.target(id, v, policy)
		o, m := s.candidate(t, open, &t.Open), s.candidate(t, masked, &t.Masked)
		p := routing.Instance{Version: o.Version, Condition: o.Condition}
		if t.Canary() {
			p.Weight, m.Standby, t.Masked.EffectiveWeight = 1, true, 0
			if v.State == api.Tripped {
				o.Weight, m.Weight, t.Open.EffectiveWeight, t.Open.Assigned = 0, 0, 0, 0
			}
		}
		f := routing.Instance{Version: o.Version, Condition: o.Condition, Control: o.Control}
		if o.Version == status.Baseline {
			f.Weight = 1
		}
		formerPool = append(formerPool, f)
		v.Conditions.Control = v.Conditions.Control || t.Arm == guard.Control
		t.Masked.Assigned = t.Open.Assigned
		if serves := o.Condition <= routing.Degraded; serves && t.Canary() {
			v.Conditions.Canaries++
		} else if serves && o.Version == status.Baseline && m.Weight > 0 && !o.Control {
			v.Conditions.BaselineCanServe = true
		}
		v.Targets = append(v.Targets, t)
		openPool, maskedPool, previewPool = append(openPool, o), append(maskedPool, m), append(previewPool, p)
	}

	v.Open = routing.Compile(policy, openPool)
	reportControls(v)
	if s.guard != nil {
		v.Masked, v.Former = routing.Compile(policy, maskedPool), routing.Compile(routing.Policy{}, formerPool)
		v.Conditions.Share = open.canaryShare(status)
		// Time in which routing passes the canary over, as degraded or far away, is not bake.
		v.Conditions.CanaryCanServe = v.Conditions.Canaries > 0 && (v.Conditions.Share == 0 || v.Open.Pool("").CanaryShare() > 0)
		s.guard.Tick(time.Now(), v.Conditions)
	}
	if policy.Canary != "" && v.State != api.Tripped && release.PreviewSecret != "" {
		v.Preview, v.PreviewSecret = routing.Compile(routing.Policy{}, previewPool), release.PreviewSecret
	}
	s.Publish(v, s.gateway.store.Secret)
}

// reportControls shows the weight that routing moves from the baseline to its controls.
func reportControls(v *traffic.View) {
	if !slices.ContainsFunc(v.Targets, func(t *traffic.Target) bool { return t.Status.Control }) {
		return
	}
	pool, reasons, total := v.Open.Pool(""), v.Open.Explain(""), 0
	for i, t := range v.Targets {
		if t.Status.Control {
			t.Open.EffectiveWeight, t.Masked.EffectiveWeight = 0, 0
		} else if reasons[i] == "" {
			total += t.Open.EffectiveWeight
		}
	}
	for i, t := range v.Targets {
		if pool.DuelShare() > 0 && t.Judged && !t.Canary() && reasons[i] == "" {
			t.Open.EffectiveWeight = int(math.Round(pool.Share(i) * float64(total)))
		}
	}
}

func (s *service) target(id string, v *traffic.View, policy routing.Policy) *traffic.Target {
	settings, in, stored := s.gateway.settings.Load(), s.instances[id], s.record.Instances[id]
	in.connectWith(proxy.Options{
		Protocol: proxy.Protocol(v.Spec.Protocol), Roots: settings.roots,
		ConnectTimeout: v.Spec.ConnectTimeout.Or(defaultConnectTimeout), ResponseTimeout: v.Spec.ResponseTimeout.Or(defaultResponseTimeout),
	})
	t := &traffic.Target{
		Instance: &in.Instance, Upstream: in.upstream, Unreachable: func(err error) { s.unreachable(in, err) },
		Judged: stored.Version == policy.Baseline || stored.Version == policy.Canary,
		Status: api.InstanceStatus{Instance: stored.Instance, ID: id, Health: in.health, Detail: in.detail, Unconfirmed: in.unconfirmed || in.unseen},
	}
	t.Status.Followed = stored.Followed
	if stored.Draining {
		t.Status.Health = api.Draining
	} else if in.expired {
		t.Status.Health, t.Status.Detail = api.Unhealthy, "its registration has expired"
	}
	switch {
	case stored.Version == policy.Canary && stored.Late:
		t.Arm = guard.Newcomer
	case stored.Version == policy.Canary:
		t.Arm = guard.Canary
	case stored.Version == policy.Baseline && stored.Control:
		t.Arm = guard.Control
	}
	if settings.ServerHeader {
		t.Server = []string{"stellaops/" + s.Name + "/" + stored.Version}
	}
	t.Version = s.Versions.Of(series.Key{Version: stored.Version, Variant: t.Variant()}, v.Gates)
	t.Open = api.EffectiveWeight{Service: s.Name, Version: stored.Version, InstanceID: id, Health: t.Status.Health}
	t.Masked = t.Open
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
func (s *service) candidate(t *traffic.Target, w weigher, report *api.EffectiveWeight) routing.Instance {
	in := s.instances[t.Status.ID]
	weight, source := w.weigh(t.Status.ID)
	report.EffectiveWeight, report.Assigned, report.Source = weight, weight, sources[source]
	condition := conditions[t.Status.Health]
	if t.Status.Health == api.Unhealthy && in.stalled && !in.expired {
		condition = routing.Stalled
	}
	return routing.Instance{
		Version: t.Status.Version, Region: t.Status.Region, Condition: condition,
		Weight: weight, Overridden: source != routing.Advertised, Ping: in.ping,
		Control: t.Status.Control, Late: t.Arm == guard.Newcomer, Seed: crc64.Checksum([]byte(t.Status.ID), crc64.MakeTable(crc64.ISO)),
	}
}
