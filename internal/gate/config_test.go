package gate_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/timespan"
)

func TestConfigRefusesWhatCannotWork(t *testing.T) {
	rule := func(r ...gate.Rule) gate.Config { return gate.Config{Outcomes: r} }
	for want, c := range map[string]gate.Config{
		`no gate "latency"`:        {Actions: map[string]gate.Action{"latency": gate.Notify}},
		`"stop" is not an action`:  {Actions: map[string]gate.Action{gate.Errors: "stop"}},
		"error_rate 5 is not":      {Budgets: gate.Budgets{ErrorRate: 5}},
		"error_rate NaN":           {Budgets: gate.Budgets{ErrorRate: math.NaN()}},
		"at most 10m":              {Budgets: gate.Budgets{P99: timespan.Duration(time.Hour)}},
		"min_clients is -1":        {MinClients: new(int64(-1))},
		"has no outcome":           rule(gate.Rule{Count: 1}),
		"has count 0":              rule(gate.Rule{Outcome: "x"}),
		"never see 5 of the last":  rule(gate.Rule{Outcome: "x", Count: 5, OfLast: 4}),
		"both of_last and within":  rule(gate.Rule{Outcome: "x", Count: 1, OfLast: 4, Within: 1}),
		`a gate named "x"`:         rule(gate.Rule{Outcome: "x", Count: 1}, gate.Rule{Outcome: "x", Count: 2}),
		`a gate named "errors"`:    rule(gate.Rule{Outcome: "errors", Count: 1}),
		`"ok" is a good outcome, `: rule(gate.Rule{Outcome: "ok", Count: 1}),
	} {
		assert.ErrorContains(t, c.Validate(), want)
	}
}

func TestOutcomeRulesCanBeReplacedOrTurnedOff(t *testing.T) {
	c := gate.Config{Outcomes: []gate.Rule{{Outcome: "render_error", Count: 5}}, GoodOutcomes: []string{"empty_content", "schema_invalid"}}
	require.NoError(t, c.Validate())
	assert.Equal(t, []gate.Rule{{Outcome: "http_400", Count: 3, Within: timespan.Duration(time.Minute)}, c.Outcomes[0]}, c.Rules())
}

func TestQueryRefusesWhatCannotWork(t *testing.T) {
	one, arm := new(1.0), `x{v="{{.Version}}"}`
	for want, q := range map[string]gate.Query{
		`name "" will not do`:      {Query: "up", Max: one},
		"belongs to a built-in":    {Name: "errors", Query: "up", Max: one},
		"nothing to ask":           {Name: "q"},
		"give max or min":          {Name: "q", Query: "up"},
		"finite bound":             {Name: "q", Query: "up", Max: new(math.NaN())},
		"every value would breach": {Name: "q", Query: "up", Min: new(2.0), Max: one},
		"only together":            {Name: "q", Query: "up", Max: one, MinSamples: 5},
		"is not a tier":            {Name: "q", Query: "up", Max: one, Tier: "fast"},
		"is not an action":         {Name: "q", Query: "up", Max: one, Action: "page"},
		"too short":                {Name: "q", Query: "up", Max: one, Interval: 5},
		"may use only":             {Name: "q", Query: "{{.Sevrice}}", Max: one},
		"both bad and total":       {Name: "q", Bad: arm},
		"remove the other keys":    {Name: "q", Bad: arm, Total: arm, Max: one},
		"same for both arms":       {Name: "q", Bad: arm, Total: `x{v="{{.Canary}}"}`},
	} {
		assert.ErrorContains(t, q.Validate(), want)
	}
	assert.NoError(t, gate.Query{Name: "q", Bad: arm, Total: arm}.Validate())
}

func TestNamesStayTextInAQuery(t *testing.T) {
	got, err := gate.Expand(`m{s="{{.Service}}",v='{{.Version}}',r=~"{{.Baseline.Regex}}",a="{{.Variant}}"}`,
		gate.Names{Service: "shop-1", Baseline: "1.4", Canary: `x"'}`}, true)
	require.NoError(t, err)
	assert.Equal(t, `m{s="shop-1",v='x\U00000022\U00000027\U0000007d',r=~"1\U0000005c.4",a="canary"}`, got)
}

func TestRulesOut(t *testing.T) {
	// With none in n, the 95% limit is 1 - 0.05^(1/n).
	assert.Equal(t, "canary rate at most 0.994% (95% confidence)", gate.RulesOut(gate.Counts{Total: 300}, gate.Counts{Total: 2700}))
	assert.Contains(t, gate.RulesOut(gate.Counts{Bad: 90, Total: 18000}, gate.Counts{Bad: 810, Total: 162000}), "1.3× the baseline's")
	assert.Contains(t, gate.RulesOut(gate.Counts{Bad: 2, Total: 1}, gate.Counts{}), "100%")
}

func TestTheRoutesPartsAddUpToOneAndAreLargerAmongFew(t *testing.T) {
	for known := range 24 {
		var sum float64
		for n := range 100_000 {
			sum += gate.RoutePart(n, known)
		}
		assert.InDelta(t, 0.9995, sum, 0.0005, "%d known", known)
		for n := range known {
			assert.GreaterOrEqual(t, gate.RoutePart(n, known), gate.RoutePart(n, 0), "route %d of %d", n, known)
		}
	}
}
