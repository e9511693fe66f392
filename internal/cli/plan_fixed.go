package cli

import (
	"errors"
	"fmt"
	"math"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gate/sim"
	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

const maxWindowRequests = 1_000_000_000

type fixedOptions struct {
	threshold   shareFlag
	window      time.Duration
	requests    int64
	consecutive int
}

type fixedResult struct {
	Threshold   float64           `json:"threshold"`
	Window      timespan.Duration `json:"window"`
	Requests    int64             `json:"requests"`
	Errors      int64             `json:"errors"`
	Consecutive int               `json:"consecutive"`
	Poisson     falseAlarms       `json:"poisson"`
	Binomial    falseAlarms       `json:"binomial"`
}

// falseAlarms holds a healthy canary's chance of breaching one window, and of firing the rule at one.
type falseAlarms struct {
	Breach float64 `json:"breach"`
	Fires  float64 `json:"fires"`
}

// fixedRule returns nil if none was asked about.
func (o planOptions) fixedRule(plan release.Plan) (*fixedResult, error) {
	f := o.fixed
	if !o.given("threshold") {
		if o.given("window") || o.given("requests") || o.given("consecutive") {
			return nil, errors.New("--window, --requests and --consecutive describe a fixed rule: give its --threshold too")
		}
		return nil, nil
	}
	if !o.given("requests") && len(plan.Steps) > 0 {
		f.requests = int64(math.Round(o.rate * plan.Steps[0].Percent / 100 * f.window.Seconds()))
	}
	switch {
	case f.window <= 0 || f.consecutive < 1:
		return nil, errors.New("--window and --consecutive must be above 0")
	case f.requests < 1 || f.requests > maxWindowRequests:
		return nil, fmt.Errorf("a window would hold %d canary requests: give --requests from 1 to %d", f.requests, maxWindowRequests)
	}
	rule := sim.FixedRule{Requests: f.requests, Threshold: float64(f.threshold), Consecutive: f.consecutive}
	poisson, binomial := rule.Poisson(float64(o.errorRate)), rule.Binomial(float64(o.errorRate))
	return &fixedResult{
		Threshold: rule.Threshold, Window: timespan.Duration(f.window), Requests: rule.Requests, Errors: rule.Errors(),
		Consecutive: rule.Consecutive, Poisson: falseAlarms{poisson, rule.Fires(poisson)},
		Binomial: falseAlarms{binomial, rule.Fires(binomial)},
	}, nil
}

func (a *app) printFixedRule(r fixedResult) {
	a.say("Fixed rule: %s, which is %d or more errors in a %s window of %d requests; %d in a row",
		gate.Percent(r.Threshold), r.Errors, r.Window, r.Requests, r.Consecutive)
	a.say("")
	row := func(model string, f falseAlarms) []string {
		return []string{model, fmt.Sprintf("%.3g", f.Breach), fmt.Sprintf("%.3g", f.Fires), every(1/f.Fires, r.Window.Std())}
	}
	a.table([]string{"HEALTHY CANARY", "BREACHES A WINDOW", "FIRES", "FALSE ALARM EVERY"},
		[][]string{row("Poisson", r.Poisson), row("binomial", r.Binomial)})
}

func every(windows float64, window time.Duration) string {
	switch hours := windows * window.Hours(); {
	case hours > 100*365*24:
		return "century or more"
	case hours >= 72:
		return fmt.Sprintf("%.0f windows, %.0f days", windows, hours/24)
	case hours >= 3:
		return fmt.Sprintf("%.0f windows, %.0f hours", windows, hours)
	case hours >= 0.25:
		return fmt.Sprintf("%.0f windows, %.0f minutes", windows, hours*60)
	}
	return fmt.Sprintf("%s windows, %s", plain.Number(windows), plain.Span(time.Duration(windows*float64(window))))
}
