package gate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"

	"sluice/internal/timespan"
)

// The values that a Query leaves out.
const (
	DefaultInterval    = 15 * time.Second
	DefaultConsecutive = 3
)

// Query is one of the owner's own PromQL gates: a threshold if it has Query, a comparison if it has
// Bad and Total. Each expression is a template; see Expand.
type Query struct {
	Name string `json:"name" koanf:"name"`
	// Action defaults to rollback for a threshold, and to pause for a comparison.
	Action   Action            `json:"action,omitempty" koanf:"action"`
	Interval timespan.Duration `json:"interval,omitempty" koanf:"interval"`

	// Query is breached by any value above Max or below Min.
	Query string   `json:"query,omitempty" koanf:"query"`
	Max   *float64 `json:"max,omitempty" koanf:"max"`
	Min   *float64 `json:"min,omitempty" koanf:"min"`
	// Count must reach MinSamples for a reading to be judged.
	Count      string `json:"count,omitempty" koanf:"count"`
	MinSamples int64  `json:"minSamples,omitempty" koanf:"min_samples"`
	// Consecutive breaches fail the gate. It defaults to 3, or to 1 in the instant tier.
	Consecutive int  `json:"consecutive,omitempty" koanf:"consecutive"`
	Tier        Tier `json:"tier,omitempty" koanf:"tier"`

	// Bad and Total select one arm's raw counters, by {{.Version}} or {{.Variant}}.
	Bad   string `json:"bad,omitempty" koanf:"bad"`
	Total string `json:"total,omitempty" koanf:"total"`
}

// Compares reports whether the gate is a comparison.
func (q Query) Compares() bool { return q.Bad != "" || q.Total != "" }

// WithDefaults fills in what the owner left out.
func (q Query) WithDefaults() Query {
	q.Tier = cmp.Or(q.Tier, Statistical)
	q.Interval = timespan.Duration(q.Interval.Or(DefaultInterval))
	if q.Compares() {
		q.Action = cmp.Or(q.Action, Pause)
		return q
	}
	q.Action = cmp.Or(q.Action, Rollback)
	if q.Tier == Instant {
		q.Consecutive = cmp.Or(q.Consecutive, 1)
	}
	q.Consecutive = cmp.Or(q.Consecutive, DefaultConsecutive)
	return q
}

var queryName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)

// Validate reports the first setting that cannot work. Only Prometheus can check the PromQL itself.
func (q Query) Validate() error {
	if !queryName.MatchString(q.Name) {
		return fmt.Errorf("name %q will not do: use up to 63 letters, digits, dots, dashes and underscores", q.Name)
	}
	if q.Name == Clients || slices.Contains(builtinNames(), q.Name) ||
		slices.ContainsFunc(Config{}.Rules(), func(r Rule) bool { return r.Outcome == q.Name }) {
		return fmt.Errorf("name %q belongs to a built-in gate: choose another", q.Name)
	}
	check := q.validateThreshold
	if q.Compares() {
		check = q.validateComparison
	}
	err := cmp.Or(check(), q.WithDefaults().Action.validate())
	if err == nil && q.Interval.Or(DefaultInterval) < time.Second {
		err = fmt.Errorf("interval %s is too short: use 1s or more", q.Interval)
	}
	if err != nil {
		return fmt.Errorf("gate %s: %w", q.Name, err)
	}
	return nil
}

func (q Query) validateThreshold() error {
	unusable := func(bound *float64) bool { return bound != nil && (math.IsNaN(*bound) || math.IsInf(*bound, 0)) }
	switch {
	case q.Query == "":
		return errors.New("it has nothing to ask: give query, or bad and total")
	case q.Max == nil && q.Min == nil, unusable(q.Max), unusable(q.Min):
		return errors.New("query needs a finite bound: give max or min")
	case q.Max != nil && q.Min != nil && *q.Min > *q.Max:
		return fmt.Errorf("min %v is above max %v, so every value would breach", *q.Min, *q.Max)
	case q.MinSamples < 0 || q.Consecutive < 0:
		return errors.New("min_samples and consecutive cannot be negative")
	case (q.MinSamples > 0) != (q.Count != ""):
		return errors.New("min_samples and count work only together: give both")
	case q.Tier != "" && q.Tier != Statistical && q.Tier != Instant:
		return fmt.Errorf("%q is not a tier: use statistical or instant", q.Tier)
	}
	_, queryErr := Expand(q.Query, Names{}, true)
	_, countErr := Expand(q.Count, Names{}, true)
	return cmp.Or(queryErr, countErr)
}

func (q Query) validateComparison() error {
	switch {
	case q.Bad == "" || q.Total == "":
		return errors.New("a comparison needs both bad and total")
	case q != Query{Name: q.Name, Action: q.Action, Interval: q.Interval, Bad: q.Bad, Total: q.Total}:
		return errors.New("with bad and total, only name, action and interval apply: remove the other keys")
	}
	names := Names{Baseline: "old", Canary: "new"}
	for _, expr := range []string{q.Bad, q.Total} {
		canary, err := Expand(expr, names, true)
		if err != nil {
			return err
		}
		if baseline, _ := Expand(expr, names, false); baseline == canary {
			return fmt.Errorf("%q is the same for both arms: select by {{.Version}} or {{.Variant}}", expr)
		}
	}
	return nil
}

// Names are what a template may refer to.
type Names struct{ Service, Baseline, Canary string }

// Expand fills in an expression for one arm. It offers .Service, .Baseline and .Canary, and the
// arm's .Version and .Variant, each escaped for a PromQL string. Add .Regex for one that follows =~.
func Expand(expr string, names Names, canary bool) (string, error) {
	data := struct{ Service, Baseline, Canary, Version, Variant literal }{
		literal{names.Service}, literal{names.Baseline}, literal{names.Canary}, literal{names.Baseline}, literal{"baseline"},
	}
	if canary {
		data.Version, data.Variant = data.Canary, literal{"canary"}
	}
	var text strings.Builder
	parsed, err := template.New("query").Parse(expr)
	if err == nil {
		err = parsed.Execute(&text, &data)
	}
	if err != nil {
		return "", fmt.Errorf("%q may use only .Service, .Baseline, .Canary, .Version and .Variant: %w", expr, err)
	}
	return text.String(), nil
}

type literal struct{ text string }

var special = regexp.MustCompile(`[^A-Za-z0-9_.:-]`)

// String uses escapes that mean the same in either kind of quotes, and are a syntax error outside them.
func (l literal) String() string {
	return special.ReplaceAllStringFunc(l.text, func(s string) string { return fmt.Sprintf(`\U%08x`, []rune(s)[0]) })
}

// Regex matches the text and nothing else.
func (l literal) Regex() string { return literal{regexp.QuoteMeta(l.text)}.String() }
