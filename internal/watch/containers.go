package watch

import (
	"cmp"
	"context"
	"slices"

	"sluice/internal/gate"
	"sluice/internal/outside/docker"
	"sluice/internal/roster"
)

// containerWatch is what the container rule remembers.
type containerWatch struct {
	// Canaries and Baselines hold each container's incarnation when it was last seen running, by instance.
	Canaries, Baselines map[string]string
	// Fault is what the canary did, which stands until an operator accepts it.
	Fault string
	// Lost is set if the canary went down together with its host, or the service was taken down.
	Lost string
}

// containerRule fires when a canary exits, restarts or turns unhealthy while the baseline does not.
func (w *Watch) containerRule(ctx context.Context) (gate.Report, error) {
	seen, p := &w.memory.Containers, w.Roster.Latest(w.Service)
	// The roster's last look may be older than the canary, so anything amiss is confirmed with Docker.
	fault, _ := seen.fault(p)
	if fault != "" || p.TakenDown() || p.Release == nil || p.Release.ID != w.ID || p.Err() != nil || seen.Canaries == nil {
		var err error
		if p, err = w.Roster.Sync(ctx, w.Service); p.Release == nil || p.Err() != nil {
			return seen.report(w, p), cmp.Or(p.Err(), err)
		}
	}
	switch fault, culprit := seen.fault(p); {
	case p.TakenDown():
		seen.Lost = takenDownReason
	case fault == "" || seen.Fault != "":
	case !seen.hostRestarted(p, culprit):
		seen.Fault = fault
	case !culprit.Running():
		seen.Lost = fault + " when its host or Docker restarted. The version is not blocked"
	}
	seen.Canaries, seen.Baselines = incarnations(p.Canaries), incarnations(p.Baseline())
	return seen.report(w, p), nil
}

func (seen *containerWatch) report(w *Watch, p roster.Pool) gate.Report {
	counts := func(all []docker.Container) gate.Counts {
		return gate.Counts{Bad: int64(len(all) - len(roster.Fit(all))), Total: int64(len(all))}
	}
	report := gate.Report{
		Name: gate.Container, Tier: gate.Instant, Action: w.Settings.Gates.Action(gate.Container), Verdict: gate.Pass, Threshold: 1,
		Canary: counts(p.Canaries), Baseline: counts(p.Baseline()), Detail: "no canary has exited or turned unhealthy",
	}
	if seen.Fault != "" {
		report.Verdict, report.Evidence, report.Detail = gate.Fail, 1, seen.Fault
	}
	return report
}

// fault describes the first canary that has gone wrong since the last look.
func (seen *containerWatch) fault(p roster.Pool) (string, docker.Container) {
	for _, c := range p.Canaries {
		was, known := seen.Canaries[c.InstanceID()]
		switch {
		case c.Death() != "" && (seen.Canaries == nil || known && !c.Running()):
			return c.Name() + " " + c.Death(), c
		case known && was != c.Incarnation():
			return c.Name() + " " + cmp.Or(c.Death(), "was restarted"), c
		case c.Unhealthy() && len(roster.Fit(p.Baseline())) > 0:
			return c.Name() + " fails Docker's health check, while the baseline passes", c
		}
	}
	for id := range seen.Canaries {
		if !slices.ContainsFunc(p.Canaries, func(c docker.Container) bool { return c.InstanceID() == id }) {
			return id + " was removed", docker.Container{}
		}
	}
	return "", docker.Container{}
}

// hostRestarted reports whether every baseline container on the canary's host has stopped or restarted too.
func (seen *containerWatch) hostRestarted(p roster.Pool, canary docker.Container) bool {
	neighbours := slices.DeleteFunc(p.Baseline(), func(c docker.Container) bool {
		_, known := seen.Baselines[c.InstanceID()]
		return c.Engine != canary.Engine || !known
	})
	return len(neighbours) > 0 && !slices.ContainsFunc(neighbours, func(c docker.Container) bool {
		return c.Running() && c.Incarnation() == seen.Baselines[c.InstanceID()]
	})
}

func incarnations(containers []docker.Container) map[string]string {
	running := map[string]string{}
	for _, c := range containers {
		if c.Running() {
			running[c.InstanceID()] = c.Incarnation()
		}
	}
	return running
}

// takenDownReason ends a release whose service has been taken down.
const takenDownReason = "the service's own containers were removed, as by compose down. The version is not blocked"
