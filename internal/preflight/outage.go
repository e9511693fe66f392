package preflight

import (
	"fmt"
	"slices"

	"sluice/internal/docker"
	"sluice/internal/gateway/api"
)

// checkOutage reports whether the baseline cannot serve. That is a problem for the doctor, but a release may be the fix.
func (e *examination) checkOutage() bool {
	why, name := e.whyDown(), e.pool.Name
	e.outage = why != ""
	switch {
	case !e.outage:
	case e.doctor():
		e.refuse("baseline", "%s cannot serve: %s. Check port, health_path and address, or release a fix", name, why)
	default:
		e.warn("baseline", "no baseline instance of %s can serve: %s. While that lasts, the new version gets all traffic once it is ready, "+
			"and is not compared. If the app is in fact up, abort, and check port, health_path and address", name, why)
	}
	return e.outage
}

// doctor reports whether this is a look at a service with no release in mind.
func (e *examination) doctor() bool { return e.note == nil }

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
	crashing := func(c docker.Container) bool { return c.Unsettled() && c.Restarts() > 1 }
	if baseline := e.pool.Baseline(); len(baseline) > 0 && len(slices.DeleteFunc(slices.Clone(baseline), crashing)) == 0 {
		return fmt.Sprintf("%s has crashed %d times", baseline[0].Name(), baseline[0].Restarts())
	}
	return ""
}
