package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/gate/sim"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// The limits of what the planner simulates.
const (
	maxPlanRate  = 10_000_000
	maxPlanSteps = 100
	maxPlanBake  = 30 * 24 * time.Hour
)

type planOptions struct {
	given       func(flag string) bool
	service     string
	rate        float64
	errorRate   shareFlag
	plan        string
	steps       []string
	minRequests int64
	fixed       fixedOptions
	routes      []sim.Route
}

type planResult struct {
	*sim.Forecast
	FixedRule *fixedResult `json:"fixedRule,omitempty"`
}

func (a *app) planCommand() *cobra.Command {
	var o planOptions
	cmd := &cobra.Command{
		Use:   "plan [SERVICE]",
		Short: "Show how the gates would behave under a plan, before you ship",
		Long: `Simulate releases through the production errors gate, for a service's measured traffic or for
figures that you give. Given figures need no server, and override measured ones.

With --threshold, also work out exactly how often a fixed rule would stop a healthy canary.`,
		Example: `  sluice plan checkout
  sluice plan --rate 200 --error-rate 0.5%
  sluice plan --rate 20 --error-rate 2% --step 5:10m --step 50:10m
  sluice plan --error-rate 2% --threshold 5% --requests 100 --consecutive 2`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeService,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && o.service != "" {
				return usageError(errors.New("name the service once, as an argument or with --service"))
			}
			o.given, o.service = cmd.Flags().Changed, cmp.Or(optional(args, 0), o.service)
			return a.plan(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.service, "service", "", "take the traffic and the plan from this service")
	flags.Float64Var(&o.rate, "rate", 0, "requests a second")
	flags.Var(&o.errorRate, "error-rate", "share of requests that fail today, as 0.5% or 0.005")
	flags.StringVar(&o.plan, "plan", "", "a built-in plan: "+builtinPlanNames())
	flags.StringSliceVar(&o.steps, "step", nil, "a step as PERCENT:BAKE, such as 10:15m; repeat for more")
	flags.Int64Var(&o.minRequests, "min-requests", release.DefaultMinRequests, "good canary responses that each step needs")
	flags.Var(&o.fixed.threshold, "threshold", "fixed rule: the canary error rate that breaches it")
	flags.DurationVar(&o.fixed.window, "window", 5*time.Minute, "fixed rule: the length of a window")
	flags.Int64Var(&o.fixed.requests, "requests", 0, "fixed rule: canary requests in a window (default: from the rate and the first step)")
	flags.IntVar(&o.fixed.consecutive, "consecutive", 1, "fixed rule: windows in a row that must breach")
	cmd.MarkFlagsMutuallyExclusive("plan", "step")
	return cmd
}

func builtinPlanNames() string {
	return strings.Join(slices.Sorted(maps.Keys(release.BuiltinPlans())), ", ")
}

func (a *app) plan(ctx context.Context, o planOptions) error {
	plan := release.BuiltinPlans()[release.DefaultPlan]
	if o.service != "" {
		var err error
		if plan, err = a.measure(ctx, &o); err != nil {
			return err
		}
	}
	result, err := o.forecast(plan)
	if err != nil {
		return usageError(err)
	}
	return a.print(result, func() {
		if result.Forecast != nil {
			a.printForecast(*result.Forecast)
		}
		if result.Forecast != nil && result.FixedRule != nil {
			a.say("")
		}
		if result.FixedRule != nil {
			a.printFixedRule(*result.FixedRule)
		}
	})
}

// measure fills in the figures that were not given, and returns the service's plan.
func (a *app) measure(ctx context.Context, o *planOptions) (release.Plan, error) {
	client, err := a.client()
	if err != nil {
		return release.Plan{}, err
	}
	service, err := client.Service(ctx, o.service)
	if err != nil {
		return release.Plan{}, err
	}
	if !o.given("rate") {
		o.rate = service.Rate
	}
	if !o.given("error-rate") {
		o.errorRate = shareFlag(service.ErrorRate)
	}
	if service.Rate == 0 && (!o.given("rate") || !o.given("error-rate")) {
		return release.Plan{}, fmt.Errorf("%s has no measured traffic (%s): give --rate and --error-rate",
			o.service, cmp.Or(service.TrafficError, "the gateway has seen no recent requests"))
	}
	if service.TrafficError != "" {
		return service.Plan, nil
	}
	routes, err := client.Routes(ctx, o.service)
	o.routes = routeShares(routes)
	return service.Plan, err
}

func (o planOptions) forecast(plan release.Plan) (result planResult, err error) {
	if plan, err = o.adjust(plan); err != nil {
		return result, err
	}
	onlyFixed := o.service == "" && !o.given("rate") && o.given("requests")
	switch {
	case o.service == "" && (!o.given("error-rate") || !o.given("rate") && !onlyFixed):
		return result, errors.New("there is no traffic to plan for: name a service, or give --rate and --error-rate")
	case !onlyFixed && !(o.rate > 0 && o.rate <= maxPlanRate):
		return result, fmt.Errorf("--rate is %v: use requests a second, above 0 and up to %d", o.rate, maxPlanRate)
	case o.errorRate >= 1:
		return result, errors.New("every request fails already, so no canary can be worse: give an --error-rate below 100%")
	}
	if result.FixedRule, err = o.fixedRule(plan); err != nil || onlyFixed {
		return result, err
	}
	result.Forecast = new(sim.Plan(plan, o.rate, float64(o.errorRate), o.routes...))
	return result, nil
}

// adjust applies the flags that choose or change the plan.
func (o planOptions) adjust(plan release.Plan) (release.Plan, error) {
	if o.given("plan") && o.plan != plan.Name {
		builtin, known := release.BuiltinPlans()[o.plan]
		if !known {
			return plan, fmt.Errorf("there is no built-in plan %q: choose from %s, or spell it out with --step", o.plan, builtinPlanNames())
		}
		plan = builtin
		plan.Name = o.plan
	}
	if len(o.steps) > maxPlanSteps {
		return plan, fmt.Errorf("%d steps are too many: the limit is %d", len(o.steps), maxPlanSteps)
	}
	if o.given("step") {
		plan.Name, plan.Steps = "", nil
	}
	for _, text := range o.steps {
		share, length, _ := strings.Cut(text, ":")
		percent, _ := strconv.ParseFloat(strings.TrimSuffix(share, "%"), 64)
		bake, _ := time.ParseDuration(length)
		if !(percent > 0 && percent <= 100) || bake <= 0 || bake > maxPlanBake {
			return plan, fmt.Errorf("--step %q is not PERCENT:BAKE, such as 10:15m, with up to 100%% and 30 days", text)
		}
		plan.Steps = append(plan.Steps, release.Step{Percent: percent, Bake: timespan.Duration(bake)})
	}
	if o.minRequests < 0 {
		return plan, fmt.Errorf("--min-requests is %d: use 0 or more", o.minRequests)
	}
	if o.given("min-requests") {
		plan.MinRequests = &o.minRequests
	}
	return plan, nil
}

// shareFlag is a share from 0 to 1, which may be written as a percentage.
type shareFlag float64

func (s *shareFlag) Type() string   { return "share" }
func (s *shareFlag) String() string { return fmt.Sprint(float64(*s)) }

func (s *shareFlag) Set(text string) error {
	number, percent := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(number, 64)
	if percent {
		value /= 100
	}
	if err != nil || !(value >= 0 && value <= 1) {
		return errors.New("write a percentage such as 2%, or a share from 0 to 1 such as 0.02")
	}
	*s = shareFlag(value)
	return nil
}
