package preflight

import (
	"fmt"
	"slices"

	"sluice/internal/config"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// checkPermission holds the request to what the service's owner allows. It reports whether the image may be looked at.
func (e *examination) checkPermission(s config.Service) (ok bool) {
	name := e.req.Service
	if s.Singleton {
		e.refuse("singleton", "%s is a singleton, so two versions must never run at once. Upgrade it in a maintenance window", name)
	}
	if e.req.Migration == release.Breaking {
		e.refuse("migration", "a breaking migration would break the baseline while both versions run. "+
			"Split it into compatible steps, or use a maintenance window")
	}
	ok = true
	for _, variable := range e.req.Permitted(s.AllowedEnv).Withheld {
		e.refuse("variables", "releases may not set %s. To permit it, list it under services.%s.allowed_env", variable, name)
		ok = false
	}
	if e.req.Rollback {
		e.plan = release.Plan{Name: "rollback", MinRequests: new(int64(0)), Hold: new(timespan.Duration(0))}
		return ok
	}
	usual := release.BuiltinPlans()[release.DefaultPlan].BakeTime()
	plan, err := e.Roster.Config().PlanFor(s, e.req.Plan)
	e.plan = plan
	if err != nil {
		e.refuse("plan", "%v", err)
	} else if s.Risk == config.HighRisk && (e.plan.BakeTime() <= usual || !e.plan.NeedsApproval()) {
		e.refuse("plan",
			"%s has risk: high, so it needs a plan that bakes for more than %s and has a step with approval: true; %q is not one",
			name, timespan.Duration(usual), e.plan.Name)
	}
	return ok
}

func (e *examination) allowed(ref string) bool {
	repository := docker.Repository(ref)
	allowed := e.pool.Service.Images
	if len(allowed) == 0 {
		allowed = []string{docker.Repository(e.pool.State.Live.Image)}
	}
	switch {
	case repository == "":
		e.refuse("image", "%.200q is not an image reference, such as registry.example.com/shop/checkout:1.4.0", ref)
	case !slices.ContainsFunc(allowed, func(name string) bool { return docker.Repository(name) == repository }):
		e.refuse("image", "%s may run images from %q, not from %s. To permit it, list it under services.%[1]s.images",
			e.pool.Name, allowed, repository)
	default:
		return true
	}
	return false
}

// lowTrafficAdvice is a way to release without enough requests that checkPermission would not refuse.
func (e *examination) lowTrafficAdvice() string {
	s := e.pool.Service
	if s.Risk == config.HighRisk {
		return "set min_requests: 0 in its plan, which leaves the decision to the approval"
	}
	if _, err := e.Roster.Config().PlanFor(s, release.LowTrafficPlan); err == nil {
		return "release with --plan " + release.LowTrafficPlan
	}
	return fmt.Sprintf("set plan: %s under services.%s in sluice.yaml and send sluiced SIGHUP", release.LowTrafficPlan, e.pool.Name)
}
