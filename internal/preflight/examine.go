package preflight

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/internal/config"
	"sluice/internal/docker"
	"sluice/internal/gateway/api"
	"sluice/internal/promql"
	"sluice/internal/release"
	"sluice/internal/rollout"
	"sluice/internal/roster"
	"sluice/internal/routing"
	"sluice/internal/timespan"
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

// checkService takes the result of a sync, and checks what does not depend on the request. It reports
// whether there is a baseline to start from.
func (e *examination) checkService(ctx context.Context, p roster.Pool, err error) bool {
	name := e.req.Service
	e.pool = p
	if !e.reached("infrastructure", err) && (len(p.Unseen) > 0 || p.State.Live.Name == "") {
		return false
	}
	s, templates, fit := p.Service, p.Templates(), roster.Fit(p.Baseline())
	if len(templates) == 0 || p.State.Live.Name == "" {
		wanted := fmt.Sprintf("named %q", s.Containers)
		if len(s.Containers) == 0 {
			wanted = fmt.Sprintf("of service %s in Compose project %s", s.Compose.Service, s.Compose.Project)
		}
		e.refuse("baseline", "%s has no baseline: no container %s is running. Start it, or correct sluice.yaml (docker ps lists the names)", name, wanted)
		return false
	}
	if err == nil {
		e.checkGateways(ctx, fit)
	}
	if foreign := p.Foreign(); len(foreign) > 0 && !e.req.Rollback {
		e.refuse("baseline", "%s runs %s while the rest of %s runs %s. Recreate or remove it, so that there is one baseline",
			foreign[0].Name(), foreign[0].Image(), name, p.State.Live.Name)
	}
	template := templates[0]
	if template.SharesNetworkStack() {
		e.refuse("network", "%s has no network of its own, so a canary would collide with it on port %d. Put it on a bridge network", template.Name(), s.Port)
	}
	if mounts := template.WritableMounts(); len(mounts) > 0 && max(len(p.Own), len(p.Kept)) == 1 && !s.ShareMounts {
		e.refuse("mounts", "%s is the only writer of %q, and a canary would be a second. If that is safe, set share_mounts: true; if not, singleton: true", template.Name(), mounts)
	}
	if mode, _ := template.Engine.AddressMode(ctx, s); mode != config.ByPublished && len(template.Published(s.Port)) > 0 {
		e.warn("ports", "%s publishes port %d on %s. Requests to it bypass the gateway: they see no canary, and fail while the container is replaced",
			template.Name(), s.Port, template.Published(s.Port)[0])
	}
	if s.Promotion == config.Keep && template.Composed() {
		e.warn("promotion", "with promotion: keep, the Compose name %s stops resolving after a release, unless the gateway holds it", template.Label(docker.ComposeService))
	}
	return true
}

func (e *examination) checkGateways(ctx context.Context, fit []docker.Container) {
	p, gateways := e.pool, e.Fleet
	var err error
	if e.gateways, err = e.checked(ctx, p.Name); !e.reached("gateway", err) {
		return
	}
	for _, g := range e.gateways {
		e.epoch = max(e.epoch, g.Epoch)
	}
	e.reached("weights", gateways.CheckOverrides(ctx, p.Name))
	if e.req.Rollback { // a baseline that is down is a reason to roll back
		return
	}
	if e.checkOutage() {
		return
	}
	if e.reached("metrics", gateways.CheckSeries(ctx, p.Name)) {
		e.pass("baseline", "%s runs %s; containers ready: %d", p.Name, p.State.Live.Name, len(fit))
	}
}

// checked reads a service from every gateway, after a moment's wait for the first health check of what was just registered.
func (k *Checker) checked(ctx context.Context, service string) ([]api.ServiceStatus, error) {
	for began := time.Now(); ; {
		gateways, err := k.Fleet.Services(ctx, service)
		unchecked := slices.ContainsFunc(gateways, func(g api.ServiceStatus) bool {
			return slices.ContainsFunc(g.Instances, func(in api.InstanceStatus) bool { return in.Health == api.Starting && in.Detail == "" })
		})
		if err != nil || !unchecked || time.Since(began) > time.Second || timespan.Sleep(ctx, 20*time.Millisecond) != nil {
			return gateways, err
		}
	}
}

// checkRouting refuses settings under which no weight would bring the canary traffic.
func (e *examination) checkRouting(s config.Service) {
	if pin := s.Routing.DefaultVersion; pin != "" && !routing.Matches(pin, e.canary.Name) {
		e.refuse("routing", "default_version is %s, so requests would not reach %s. Remove default_version, or widen it", pin, e.canary.Name)
	}
	for _, g := range e.gateways {
		for _, in := range g.Instances {
			if !slices.ContainsFunc(e.pool.Templates(), func(c docker.Container) bool {
				return routing.Tier(g.Region, g.Neighbours, c.Engine.Host.Region) <= routing.Tier(g.Region, g.Neighbours, in.Region)
			}) {
				e.refuse("routing", "the gateway in region %s prefers %s to any host that could run a canary. Correct the Docker host's region, or remove that instance", g.Region, in.ID)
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
		e.warn("hooks", "plan %s can pass without traffic, and only the health check tests the canary first. Add a smoke hook to the service", e.plan.Name)
	}
}
