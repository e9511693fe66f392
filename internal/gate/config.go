package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/internal/timespan"
)

// The built-in gates. Outcome rules are named after their outcomes.
const (
	Errors           = "errors"
	ClientErrors     = "client-errors"
	MostRequestsFail = "most-requests-fail"
	Container        = "container"
	Clients          = "clients"
	ErrorBudget      = "budget-errors"
	RouteLatency     = "latency-routes"
	Responses        = "responses"
	MissingFiles     = "missing-files"
	// Routes only reports on the routes that the canary has never served.
	Routes   = "routes"
	FullLoad = "full-load"
)

// Quantile is a point of the latency distribution that has a gate and may have a budget.
type Quantile struct {
	Gate, Budget string
	Level        float64
}

// Quantiles lists them in rising order.
var Quantiles = [...]Quantile{
	{"latency-p50", "budget-p50", 0.50},
	{"latency-p95", "budget-p95", 0.95},
	{"latency-p99", "budget-p99", 0.99},
}

// Each comparison's chance of failing a healthy release. Those that roll back add up to 1%, with the
// two for latency counted once for each quantile.
const (
	ErrorsAlpha        = 0.004
	RecentErrorsAlpha  = 0.0005
	RouteErrorsAlpha   = 0.0007
	LatencyAlpha       = 0.001
	RecentLatencyAlpha = 0.0002
	RouteLatencyAlpha  = 0.0012

	// KindsAlpha is spent twice, on 4xx and on the other kinds of response. Both only pause.
	KindsAlpha = 0.004
	OtherAlpha = 0.002
)

// fewRoutes is the most for which equal parts are larger than falling ones.
const fewRoutes = 12

// RoutePart is the part of a gate's α that goes to the nth of its routes to have a bad event, from 0. The parts add
// up to 1. Under chance alone that order says nothing of the arms, so it may fix the stakes. If the service was known to
// have few routes, those share most of the α equally, since little need be kept for routes that never come.
func RoutePart(n, known int) float64 {
	const spread, kept = 16, 0.2
	falling := func(n int) float64 { return spread / float64((n+spread)*(n+spread+1)) }
	switch {
	case known == 0 || known > fewRoutes:
		return falling(n)
	case n < known:
		return (1 - kept) / float64(known)
	}
	return kept * falling(n-known)
}

// The values that a Config leaves out.
const (
	DefaultWarmup     = 30 * time.Second
	DefaultMinClients = 10
)

// maxLatencyBudget bounds how long the guard must remember a request.
const maxLatencyBudget = timespan.Duration(10 * time.Minute)

// Config adjusts the gates that judge the gateway's traffic. The zero value is the defaults.
type Config struct {
	// Warmup is how long the latency gates ignore a new canary.
	Warmup *timespan.Duration `json:"warmup,omitempty" koanf:"warmup"`
	// Actions replaces the action of a built-in gate, by the gate's name.
	Actions map[string]Action `json:"actions,omitempty" koanf:"actions"`
	// Outcomes adds instant rules, or replaces the default rule for the same outcome.
	Outcomes []Rule `json:"outcomes,omitempty" koanf:"outcomes"`
	// GoodOutcomes lists the outcomes that are not failures, besides "ok" and "success".
	GoodOutcomes []string `json:"goodOutcomes,omitempty" koanf:"good_outcomes"`
	Budgets      Budgets  `json:"budgets,omitzero" koanf:"budgets"`
	// MinClients is how many distinct clients the canary must satisfy, where clients are sticky.
	MinClients *int64 `json:"minClients,omitempty" koanf:"min_clients"`
}

// Budgets are absolute limits. Zero means no limit.
type Budgets struct {
	ErrorRate float64           `json:"errorRate,omitempty" koanf:"error_rate"`
	P50       timespan.Duration `json:"p50,omitempty" koanf:"p50"`
	P95       timespan.Duration `json:"p95,omitempty" koanf:"p95"`
	P99       timespan.Duration `json:"p99,omitempty" koanf:"p99"`
}

// Latency returns the latency budgets in the order of Quantiles.
func (b Budgets) Latency() [len(Quantiles)]time.Duration {
	return [...]time.Duration{b.P50.Std(), b.P95.Std(), b.P99.Std()}
}

// WarmupTime is how long the latency gates ignore a new canary.
func (c Config) WarmupTime() time.Duration {
	if c.Warmup == nil {
		return DefaultWarmup
	}
	return c.Warmup.Std()
}

// RequiredClients is how many distinct clients the canary must satisfy, out of those that it has.
func (c Config) RequiredClients(onCanary int64) int64 {
	if c.MinClients == nil {
		return min(DefaultMinClients, (onCanary+1)/2)
	}
	return *c.MinClients
}

// LatencyGates names the gates that a canary can fail just by being young, unless there is a control.
func LatencyGates() []string {
	names := []string{RouteLatency}
	for _, q := range Quantiles {
		names = append(names, q.Gate)
	}
	return names
}

// Action is what the named built-in gate does when it fails.
func (c Config) Action(name string) Action {
	if action, ok := c.Actions[name]; ok {
		return action
	}
	if slices.Contains([]string{ClientErrors, Responses, MissingFiles, Clients, Logs, Memory, CPU, ReplayResponses, ReplayLatency}, name) {
		return Pause
	}
	return Rollback
}

// Failure reports whether an outcome that the app sent counts as an error.
func (c Config) Failure(outcome string) bool {
	return outcome != "" && outcome != "ok" && outcome != "success" && !slices.Contains(c.GoodOutcomes, outcome)
}

// Rules returns the outcome rules in force.
func (c Config) Rules() []Rule {
	defaults := []Rule{
		{Outcome: "render_error", Count: 1},
		{Outcome: "http_400", Count: 3, Within: timespan.Duration(time.Minute)},
		{Outcome: "schema_invalid", Count: 11, OfLast: 20},
		{Outcome: "empty_content", Count: 10, OfLast: 10},
	}
	return append(slices.DeleteFunc(defaults, func(d Rule) bool {
		return !c.Failure(d.Outcome) || slices.ContainsFunc(c.Outcomes, func(r Rule) bool { return r.Outcome == d.Outcome })
	}), c.Outcomes...)
}

func builtinNames() []string {
	names := []string{Errors, ClientErrors, MostRequestsFail, Container, ErrorBudget, Clients}
	names = append(names, RouteLatency, Responses, MissingFiles, FullLoad, Logs, Memory, CPU)
	names = append(names, ReplayGates[:]...)
	for _, q := range Quantiles {
		names = append(names, q.Gate, q.Budget)
	}
	return names
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	names := builtinNames()
	for _, rule := range c.Rules() {
		if err := rule.validate(); err != nil {
			return fmt.Errorf("outcomes: %w", err)
		}
		if slices.Contains(names, rule.Outcome) {
			return fmt.Errorf("outcomes: there is already a gate named %q: keep one rule for each outcome", rule.Outcome)
		}
		if !c.Failure(rule.Outcome) {
			return fmt.Errorf("outcomes: %q is a good outcome, so its rule would never fire: remove one or the other", rule.Outcome)
		}
		names = append(names, rule.Outcome)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Actions)) {
		if !slices.Contains(names, name) {
			slices.Sort(names)
			return fmt.Errorf("actions: there is no gate %q: choose from %s", name, strings.Join(names, ", "))
		}
		if err := c.Actions[name].validate(); err != nil {
			return fmt.Errorf("actions: %s: %w", name, err)
		}
	}
	if rate := c.Budgets.ErrorRate; !(rate >= 0 && rate < 1) {
		return fmt.Errorf("budgets: error_rate %v is not a share below 1: write 0.01 for 1%%", rate)
	}
	if latency := c.Budgets.Latency(); slices.Max(latency[:]) > maxLatencyBudget.Std() {
		return fmt.Errorf("budgets: a latency budget can be at most %s", maxLatencyBudget)
	}
	if c.RequiredClients(0) < 0 {
		return fmt.Errorf("min_clients is %d: use 0 or more", c.RequiredClients(0))
	}
	return nil
}

func (a Action) validate() error {
	if a != Rollback && a != Pause && a != Notify {
		return fmt.Errorf("%q is not an action: use rollback, pause or notify", a)
	}
	return nil
}
