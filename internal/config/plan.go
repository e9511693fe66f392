package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sluice/internal/release"
)

// maxSteps keeps a plan, and so a workflow's history, small.
const maxSteps = 50

// Plan returns a configured or built-in plan.
func (c *Config) Plan(name string) (release.Plan, error) {
	plans := release.BuiltinPlans()
	maps.Copy(plans, c.Plans)
	plan, ok := plans[name]
	if !ok {
		return plan, fmt.Errorf("there is no plan %q; choose from %q", name, slices.Sorted(maps.Keys(plans)))
	}
	plan.Name = name
	return plan, nil
}

// PlanFor returns the plan that a caller asks for, or the service's own, with the service's hooks.
func (c *Config) PlanFor(s Service, asked string) (release.Plan, error) {
	own, err := c.Plan(cmp.Or(s.Plan, release.DefaultPlan))
	if err != nil {
		return own, err
	}
	plan, err := c.Plan(cmp.Or(asked, own.Name))
	if err != nil {
		return plan, err
	}
	if weakness := plan.WeakerThan(own); weakness != "" && !slices.Contains(s.AllowedPlans, asked) {
		return plan, fmt.Errorf("plan %q is weaker than the service's plan %q: %s. To permit it, list it under the service's allowed_plans",
			asked, own.Name, weakness)
	}
	plan.Hooks = plan.Hooks.With(s.Hooks)
	return plan, nil
}

func (c *Config) checkPlan(p release.Plan) error {
	errs := []error{c.checkHooks(p.Hooks)}
	if len(p.Steps) > maxSteps {
		return fmt.Errorf("the plan has %d steps; the limit is %d", len(p.Steps), maxSteps)
	}
	if len(p.Steps) == 0 && p.Hold == nil {
		errs = append(errs, errors.New("a plan needs steps, or a hold if it is to switch all traffic at once"))
	}
	if p.Required() < 0 {
		errs = append(errs, errors.New("min_requests cannot be negative"))
	}
	previous := 0.0
	for i, step := range p.Steps {
		if !(step.Percent >= release.MinPercent && step.Percent <= 100 && step.Percent >= previous) {
			errs = append(errs, fmt.Errorf("steps[%d]: percent is %v; it must be from %v to 100, and no lower than the step before",
				i, step.Percent, release.MinPercent))
		}
		if step.Bake == 0 && !step.Approval {
			errs = append(errs, fmt.Errorf("steps[%d]: give a bake time, such as bake: 10m", i))
		}
		previous = step.Percent
	}
	return errors.Join(errs...)
}

func (c *Config) checkHooks(hooks release.Hooks) error {
	for _, name := range hooks.All() {
		if _, ok := c.Hooks[name]; !ok {
			return fmt.Errorf("hook %q is not defined under the top-level key hooks", name)
		}
	}
	return nil
}
