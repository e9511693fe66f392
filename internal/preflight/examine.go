package preflight

import (
	"context"
	"slices"
	"time"

	"sluice/internal/config"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/routing"
	"sluice/internal/outside/docker"
	"sluice/internal/outside/promql"
	"sluice/internal/release"
	"sluice/internal/rollout"
	"sluice/internal/roster"
)

// checkTimeout bounds each of the owner's commands.
const checkTimeout = time.Minute

// examination is preflight's look at one request.
type examination struct {
	checklist
	*Checker
	req  release.Request
	note func(string)

	pool     roster.Pool
	gateways []api.ServiceStatus
	// outage says that the baseline cannot serve.
	outage bool
	// epoch is the newest that any gateway has seen.
	epoch     int64
	plan      release.Plan
	canary    release.Version
	originals map[string]*string
	// settings holds those before and after a release of the Compose files, if it changes any.
	settings map[string]rollout.Models
}

func (e *examination) unchanged() bool {
	return e.canary.ImageID != "" && e.canary.Identity() == e.pool.State.Live.Identity()
}

func (k *Checker) examine(ctx context.Context, owner string, req release.Request, note func(string)) *examination {
	e := &examination{Checker: k, req: req, note: note}
	s := k.Roster.Config().Services[req.Service]
	permitted := e.checkPermission(s)
	if s.Singleton {
		return e
	}
	p, err := k.Roster.Sync(ctx, req.Service)
	if len(p.Undone) > 0 && e.reached("compose", k.Restore(ctx, req.Service)) {
		p, err = k.Roster.Sync(ctx, req.Service)
	}
	if !e.checkService(ctx, p, err) || !permitted || !e.checkUndoes(ctx) || !e.resolve(ctx) {
		return e
	}
	if e.unchanged() {
		e.noteEdits(ctx)
		return e
	}
	e.checkRouting(s)
	e.checkParts(ctx)
	e.checkClones(ctx)
	if !req.Rollback {
		e.checkCommands(ctx, owner, s)
		e.checkQueries(ctx, s, e.canary.Name)
		e.checkReplay(s)
		e.checkEvidence()
		e.checkControl(ctx)
	}
	return e
}

// checkRouting refuses settings under which no weight would bring the canary traffic.
func (e *examination) checkRouting(s config.Service) {
	if pin := s.Routing.DefaultVersion; pin != "" && !routing.Matches(pin, e.canary.Name) {
		e.refuse("routing", "default_version is %s, so requests would not reach %s. Remove default_version, or widen it",
			pin, e.canary.Name)
	}
	for _, g := range e.gateways {
		for _, in := range g.Instances {
			if !slices.ContainsFunc(e.pool.Templates(), func(c docker.Container) bool {
				return routing.Tier(g.Region, g.Neighbours, c.Engine.Host.Region) <= routing.Tier(g.Region, g.Neighbours, in.Region)
			}) {
				e.refuse("routing", "the gateway in region %s prefers %s to any host that could run a canary. "+
					"Correct the Docker host's region, or remove that instance", g.Region, in.ID)
				return
			}
		}
	}
}

func (e *examination) checkCommands(ctx context.Context, owner string, s config.Service) {
	engine := e.pool.Templates()[0].Engine
	for _, command := range s.Checks {
		for _, v := range []release.Version{e.pool.State.Live, e.canary} {
			ctx, cancel := context.WithTimeout(ctx, checkTimeout)
			if err := engine.RunCheck(ctx, owner, v.ImageID, command); err != nil {
				e.refuse("checks", "check %q fails in %s: %v", command, v.Name, err)
			} else {
				e.pass("checks", "check %q passes in %s", command, v.Name)
			}
			cancel()
		}
	}
}

func (e *examination) checkQueries(ctx context.Context, s config.Service, canary string) {
	subject := promql.Subject{Service: e.pool.Name, Baseline: e.pool.State.Live.Name, Canary: canary}
	for _, query := range s.Queries {
		if e.reached("queries", e.Prometheus.Try(ctx, query, subject)) {
			e.pass("queries", "Prometheus accepts gate %s", query.Name)
		}
	}
}

func (e *examination) checkEvidence() {
	rate := 0.0
	for _, g := range e.gateways {
		rate += g.Rate
	}
	if e.req.Rehearse || e.sampled() > 0 {
		return
	}
	if shortfall := e.plan.Shortfall(rate); shortfall != "" && len(e.plan.Hooks.Load) == 0 {
		e.warn("traffic", "%s, or %s%s", shortfall, e.lowTrafficAdvice(), e.replayAdvice())
	}
	if e.plan.Name != "" && e.plan.Required() == 0 && len(e.plan.Hooks.Smoke) == 0 {
		e.warn("hooks", "plan %s can pass without traffic, and only the health check tests the canary first. "+
			"Add a smoke hook to the service", e.plan.Name)
	}
}

// doctor reports whether this is a look at a service with no release in mind.
func (e *examination) doctor() bool { return e.note == nil }

// checkControl warns if the release wants a control and a host has no memory for one.
func (e *examination) checkControl(ctx context.Context) {
	if !rollout.WantsControl(e.pool, e.req, e.plan) {
		return
	}
	if err := rollout.CheckRoomForControl(ctx, e.pool, e.plan); err != nil {
		e.warn("control", "%s", rollout.NoControl(err))
	}
}
