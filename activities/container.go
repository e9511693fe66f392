package activities

import (
	"cmp"
	"context"
	"slices"

	"sluice/internal/docker"
	"sluice/internal/gate"
	"sluice/internal/roster"
)

// containerWatch is what the container rule remembers.
type containerWatch struct {
	// Canaries and Baselines hold each container's incarnation when it was last seen running, by instance.
	Canaries, Baselines map[string]string
	// Fault is what the canary did, which stands until an operator accepts it.
	Fault string
	// Lost is set if the canary went down together with its host.
	Lost string
}

// containerRule fires when a canary exits, restarts or turns unhealthy while the baseline does not.
func (b *watcher) containerRule(ctx context.Context) (gate.Report, error) {
	w, p := &b.checkpoint.Containers, b.a.Roster.Latest(b.h.Service)
	// The roster's last look may be older than the canary, so anything amiss is confirmed with Docker.
	if fault, _ := w.fault(p); fault != "" || p.Release == nil || p.Release.ID != b.ID || p.Err() != nil || w.Canaries == nil {
		var err error
		if p, err = b.a.Roster.Sync(ctx, b.h.Service); p.Release == nil || p.Err() != nil {
			return w.report(b, p), cmp.Or(p.Err(), err)
		}
	}
	switch fault, culprit := w.fault(p); {
	case fault == "" || w.Fault != "":
	case !w.hostRestarted(p, culprit):
		w.Fault = fault
	case !culprit.Running():
		w.Lost = fault + " when its host or Docker restarted. The version is not blocked"
	}
	w.Canaries, w.Baselines = incarnations(p.Canaries), incarnations(p.Baseline())
	return w.report(b, p), nil
}

func (w *containerWatch) report(b *watcher, p roster.Pool) gate.Report {
	counts := func(all []docker.Container) gate.Counts {
		return gate.Counts{Bad: int64(len(all) - len(roster.Fit(all))), Total: int64(len(all))}
	}
	report := gate.Report{
		Name: gate.Container, Tier: gate.Instant, Action: b.h.Settings.Gates.Action(gate.Container), Verdict: gate.Pass, Threshold: 1,
		Canary: counts(p.Canaries), Baseline: counts(p.Baseline()), Detail: "no canary has exited or turned unhealthy",
	}
	if w.Fault != "" {
		report.Verdict, report.Evidence, report.Detail = gate.Fail, 1, w.Fault
	}
	return report
}

// fault describes the first canary that has gone wrong since the last look.
func (w *containerWatch) fault(p roster.Pool) (string, docker.Container) {
	for _, c := range p.Canaries {
		was, seen := w.Canaries[c.InstanceID()]
		switch {
		case c.Death() != "" && (w.Canaries == nil || seen && !c.Running()):
			return c.Name() + " " + c.Death(), c
		case seen && was != c.Incarnation():
			return c.Name() + " " + cmp.Or(c.Death(), "was restarted"), c
		case c.Unhealthy() && len(roster.Fit(p.Baseline())) > 0:
			return c.Name() + " fails Docker's health check, while the baseline passes", c
		}
	}
	for id := range w.Canaries {
		if !slices.ContainsFunc(p.Canaries, func(c docker.Container) bool { return c.InstanceID() == id }) {
			return id + " was removed", docker.Container{}
		}
	}
	return "", docker.Container{}
}

// hostRestarted reports whether every baseline container on the canary's host has stopped or restarted too.
func (w *containerWatch) hostRestarted(p roster.Pool, canary docker.Container) bool {
	neighbours := slices.DeleteFunc(p.Baseline(), func(c docker.Container) bool {
		_, seen := w.Baselines[c.InstanceID()]
		return c.Engine != canary.Engine || !seen
	})
	return len(neighbours) > 0 && !slices.ContainsFunc(neighbours, func(c docker.Container) bool {
		return c.Running() && c.Incarnation() == w.Baselines[c.InstanceID()]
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
