package preflight

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/internal/config"
	"sluice/internal/gateway/api"
	"sluice/internal/outside/docker"
	"sluice/internal/roster"
	"sluice/internal/timespan"
)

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
		e.refuse("baseline", "%s has no baseline: no container %s is running. Start it, or correct sluice.yaml (docker ps lists the names)",
			name, wanted)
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
		e.refuse("network", "%s has no network of its own, so a canary would collide with it on port %d. Put it on a bridge network",
			template.Name(), s.Port)
	}
	if mounts := template.WritableMounts(); len(mounts) > 0 && max(len(p.Own), len(p.Kept)) == 1 && !s.ShareMounts {
		e.refuse("mounts", "%s is the only writer of %q, and a canary would be a second. "+
			"If that is safe, set share_mounts: true; if not, singleton: true", template.Name(), mounts)
	}
	if mode, _ := template.Engine.AddressMode(ctx, s); mode != config.ByPublished && len(template.Published(s.Port)) > 0 {
		e.warn("ports", "%s publishes port %d on %s. "+
			"Requests to it bypass the gateway: they see no canary, and fail while the container is replaced",
			template.Name(), s.Port, template.Published(s.Port)[0])
	}
	if s.Promotion == config.Keep && template.Composed() {
		e.warn("promotion", "with promotion: keep, the Compose name %s stops resolving after a release, unless the gateway holds it",
			template.Label(docker.ComposeService))
	}
	return true
}

func (e *examination) checkGateways(ctx context.Context, fit []docker.Container) {
	p := e.pool
	var err error
	e.gateways, err = e.awaitFirstChecks(ctx, p.Name)
	if !e.reached("gateway", err) {
		return
	}
	for _, g := range e.gateways {
		e.epoch = max(e.epoch, g.Epoch)
	}
	e.reached("weights", e.Fleet.CheckOverrides(ctx, p.Name))
	if e.req.Rollback { // a baseline that is down is a reason to roll back
		return
	}
	if e.checkOutage() {
		return
	}
	if e.reached("metrics", e.Fleet.CheckSeries(ctx, p.Name)) {
		e.pass("baseline", "%s runs %s; containers ready: %d", p.Name, p.State.Live.Name, len(fit))
	}
}

// awaitFirstChecks reads a service from every gateway. It waits up to a second for instances that were just registered,
// which would otherwise look like an outage.
func (k *Checker) awaitFirstChecks(ctx context.Context, service string) ([]api.ServiceStatus, error) {
	unchecked := func(in api.InstanceStatus) bool { return in.Health == api.Starting && in.Detail == "" }
	for began := time.Now(); ; {
		gateways, err := k.Fleet.Services(ctx, service)
		waiting := slices.ContainsFunc(gateways, func(g api.ServiceStatus) bool { return slices.ContainsFunc(g.Instances, unchecked) })
		if err != nil || !waiting || time.Since(began) > time.Second || timespan.Sleep(ctx, 20*time.Millisecond) != nil {
			return gateways, err
		}
	}
}

// checkOutage reports whether the baseline cannot serve. That is a problem for the doctor, but a release may be the fix.
func (e *examination) checkOutage() bool {
	why, name := e.whyDown(), e.pool.Name
	e.outage = why != ""
	switch {
	case !e.outage:
	case e.doctor():
		e.refuse("baseline", "%s cannot serve: %s. Check port, health_path and address, or release a fix", name, why)
	default:
		e.warn("baseline", "no baseline instance of %s can serve: %s. "+
			"While that lasts, the new version gets all traffic once it is ready, and is not compared. "+
			"If the app is in fact up, abort, and check port, health_path and address", name, why)
	}
	return e.outage
}

func (e *examination) whyDown() string {
	if !slices.ContainsFunc(e.pool.Baseline(), docker.Container.Running) { // which a gateway may not have noticed yet
		return "none of its containers is running"
	}
	serves := func(in api.InstanceStatus) bool { return in.Health == api.Healthy || in.Health == api.Degraded }
	for _, g := range e.gateways {
		if len(g.Instances) == 0 {
			return "none of its containers is running and healthy"
		}
		if in := g.Instances[0]; !slices.ContainsFunc(g.Instances, serves) {
			return fmt.Sprintf("%s is %s at %s: %s", in.ID, in.Health, in.URL, in.Detail)
		}
	}
	// Between two crashes, a container may pass a health check.
	settled := func(c docker.Container) bool { return !c.Unsettled() || c.Restarts() <= 1 }
	if baseline := e.pool.Baseline(); !slices.ContainsFunc(baseline, settled) {
		return fmt.Sprintf("%s has crashed %d times", baseline[0].Name(), baseline[0].Restarts())
	}
	return ""
}
