package bake

import (
	"cmp"
	"fmt"
	"slices"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
)

// severity orders the states. A release is committed only once every gateway is.
var severity = []api.GuardState{api.Committed, api.Watching, api.Suspended, api.Lapsed, api.Tripped}

// Combine returns the view over all of a release's gateways. A gate may fail on their pooled
// evidence though it has failed on none of them; tripping the guards is then up to the caller.
func Combine(statuses []api.GuardStatus) api.GuardStatus {
	if len(statuses) == 0 {
		return api.GuardStatus{}
	}
	all := statuses[0]
	if len(statuses) == 1 {
		return all
	}
	all.Gates, all.Pool, all.RoutePool = slices.Clone(all.Gates), nil, nil
	for _, s := range statuses[1:] {
		if slices.Index(severity, s.State) > slices.Index(severity, all.State) {
			all.State = s.State
		}
		if all.Trip == nil {
			all.Trip = s.Trip
		}
		all.Sequence, all.Watched = min(all.Sequence, s.Sequence), min(all.Watched, s.Watched)
		all.Revision += s.Revision
		all.Served += s.Served
		all.FellBack, all.BaselineDown = all.FellBack || s.FellBack, all.BaselineDown || s.BaselineDown
		all.CanaryDown = all.CanaryDown && s.CanaryDown
		all.BaselineTraffic = addTraffic(all.BaselineTraffic, s.BaselineTraffic)
		all.CanaryTraffic = addTraffic(all.CanaryTraffic, s.CanaryTraffic)
		all.ControlTraffic = addTraffic(all.ControlTraffic, s.ControlTraffic)
		all.Replays = addReplays(all.Replays, s.Replays)
		all.FellBackFor = cmp.Or(all.FellBackFor, s.FellBackFor)
		for _, r := range s.Gates {
			if i := slices.IndexFunc(all.Gates, func(known gate.Report) bool { return known.Name == r.Name }); i >= 0 {
				all.Gates[i] = addReports(all.Gates[i], r)
			} else {
				all.Gates = append(all.Gates, r)
			}
		}
	}
	for i := range all.Gates {
		pool(&all.Gates[i], statuses)
		poolRoutes(&all.Gates[i], statuses)
	}
	return all
}

// addReplays takes a gateway that has not begun for one that has not finished its rehearsal.
func addReplays(a, b *gate.Replays) *gate.Replays {
	if a == nil && b == nil {
		return nil
	}
	none := &gate.Replays{}
	return new(cmp.Or(a, none).Add(*cmp.Or(b, none)))
}

// addTraffic averages the quantiles by requests, which is close while the gateways share instances.
func addTraffic(a, b gate.Traffic) gate.Traffic {
	sum := gate.Traffic{Requests: a.Requests + b.Requests, Errors: a.Errors + b.Errors}
	part := float64(b.Requests) / float64(max(sum.Requests, 1))
	sum.P50, sum.P95, sum.P99 = a.P50+(b.P50-a.P50)*part, a.P95+(b.P95-a.P95)*part, a.P99+(b.P99-a.P99)*part
	return sum
}

// addReports sums the counts and keeps the verdict that matters more.
func addReports(a, b gate.Report) gate.Report {
	sum := a
	if urgency(b) > urgency(a) || urgency(b) == urgency(a) && b.Evidence > a.Evidence {
		sum = b
	}
	// The counts of one route cannot be added to those of another, or of all.
	if a.Route == b.Route {
		sum.Canary, sum.Baseline, sum.Control = a.Canary.Add(b.Canary), a.Baseline.Add(b.Baseline), a.Control.Add(b.Control)
	}
	return sum
}

// urgency ranks an idle gateway last, so that a standby does not hold a release for ever.
func urgency(r gate.Report) int {
	switch {
	case r.Verdict == gate.Fail:
		return 4 + slices.Index([]gate.Action{gate.Notify, gate.Pause, gate.Rollback}, r.Action)
	case r.Verdict == gate.Pass:
		return 2
	case r.Thin:
		return 1
	case r.Idle:
		return 0
	}
	return 3
}

func pool(r *gate.Report, statuses []api.GuardStatus) {
	var parts []gate.Contribution
	for _, s := range statuses {
		part, ok := s.Pool[r.Name]
		if !ok {
			// The gate has failed there, or an operator has accepted it.
			return
		}
		parts = append(parts, part)
	}
	evidence, threshold := gate.Pool(parts), parts[0].Threshold
	if r.Verdict == gate.Fail || evidence*r.Threshold < r.Evidence*threshold {
		return
	}
	r.Evidence, r.Threshold = evidence, threshold
	if evidence >= threshold {
		r.Verdict, r.Idle, r.Thin = gate.Fail, false, false
		r.Detail = fmt.Sprintf("%s, over %d gateways", gate.Worse(r.Canary, r.Baseline), len(statuses))
	}
}

// poolRoutes fails a gate on one route's evidence over all gateways. Each gateway gives a route its own
// part of the stake, so the pooled evidence must reach the highest of their thresholds.
func poolRoutes(r *gate.Report, statuses []api.GuardStatus) {
	type question struct{ route, what string }
	var order []question
	parts := map[question][]api.RouteEvidence{}
	for _, s := range statuses {
		for _, e := range s.RoutePool {
			if q := (question{e.Route, e.What}); e.Gate == r.Name {
				order, parts[q] = append(order, q), append(parts[q], e)
			}
		}
	}
	for _, q := range order {
		var canary, baseline gate.Counts
		var contributions []gate.Contribution
		var threshold float64
		for _, e := range parts[q] {
			canary, baseline, contributions = canary.Add(e.Canary), baseline.Add(e.Baseline), append(contributions, e.Contribution)
			threshold = max(threshold, e.Threshold*float64(len(statuses)))
		}
		if evidence := gate.Pool(contributions); r.Verdict != gate.Fail && evidence >= threshold {
			*r = gate.Report{
				Name: r.Name, Tier: r.Tier, Action: r.Action, Verdict: gate.Fail, Route: q.route, Canary: canary, Baseline: baseline,
				Evidence: evidence, Threshold: threshold,
				Detail: fmt.Sprintf("%s, over %d gateways", gate.OnRoute(q.route, q.what, canary, baseline), len(statuses)),
			}
		}
	}
}
