//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/outside/promql"
	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

// guardAsleep keeps the guard from stopping a failing canary before Prometheus can.
const guardAsleep = "{warmup: 1h, actions: {errors: notify, render_error: notify}}"

func shippedFile(t *testing.T, name string) string {
	t.Helper()
	root, err := harness.Root()
	require.NoError(t, err)
	return filepath.Join(root, "deploy", "prometheus", name)
}

// adaptShipped copies a shipped file with pairs of old and new text, all of which it must contain.
func adaptShipped(t *testing.T, name string, pairs ...string) string {
	t.Helper()
	content, err := os.ReadFile(shippedFile(t, name))
	require.NoError(t, err)
	for pair := range slices.Chunk(pairs, 2) {
		require.Contains(t, string(content), pair[0])
	}
	path := filepath.Join(harness.TempDir(t), name)
	require.NoError(t, os.WriteFile(path, []byte(strings.NewReplacer(pairs...).Replace(string(content))), 0o600))
	return path
}

// monitored is a stack whose containers and daemons Prometheus scrapes, with the shipped configuration.
type monitored struct {
	*harness.Stack
	prometheus                   *harness.Process
	prometheusURL, alertsAddress string
}

func monitor(t *testing.T, options harness.Options) monitored {
	t.Helper()
	address := harness.FreeAddress(t)
	options.Run = append(options.Run, "--label", "metrics.service="+harness.Service)
	options.Top += fmt.Sprintf("\nprometheus: {url: 'http://%s'}", address)
	m := monitored{Stack: harness.New(t, options), prometheusURL: "http://" + address, alertsAddress: harness.FreeAddress(t)}
	config := adaptShipped(t, "prometheus.yml",
		"127.0.0.1:8081", strings.TrimPrefix(m.AdminURL, "http://"),
		"127.0.0.1:8090", strings.TrimPrefix(m.APIURL, "http://"),
		"127.0.0.1:9093", m.alertsAddress,
		"- rules.yml", "- "+shippedFile(t, "rules.yml"),
		"unix:///var/run/docker.sock", m.Docker("context", "inspect", "--format", "{{.Endpoints.docker.Host}}"),
		"values: [metrics.service]", "values: [metrics.service, "+m.Label+"]",
		"interval: 5s", "interval: 1s",
	)
	m.prometheus = harness.NewProcess(t, m.prometheusURL+"/-/ready",
		"prometheus", "--config.file", config, "--web.listen-address", address, "--storage.tsdb.path", harness.TempDir(t))
	m.prometheus.Start()
	return m
}

func gateOf(r api.Release, name string) gate.Report {
	if i := slices.IndexFunc(r.Progress.Gates, func(g gate.Report) bool { return g.Name == name }); i >= 0 {
		return r.Progress.Gates[i]
	}
	return gate.Report{}
}

func (m monitored) awaitVerdict(id, name string, verdict gate.Verdict) api.Release {
	return m.Await(id, func(r api.Release) bool { return gateOf(r, name).Verdict == verdict })
}

func TestTheShippedFilesPassTheirOwnToolsChecks(t *testing.T) {
	t.Parallel()
	for _, argv := range [][]string{
		{"promtool", "check", "config", "prometheus.yml"},
		{"promtool", "test", "rules", "rules_test.yml"},
		{"amtool", "check-config", "alertmanager.yml"},
	} {
		result := harness.Run(t, shippedFile(t, "."), nil, argv...)
		assert.Zero(t, result.Code, result.Output())
	}
}

func TestAThresholdGateHoldsWhilePrometheusIsDownAndThenRollsBack(t *testing.T) {
	t.Parallel()
	m := monitor(t, harness.Options{Plan: harness.LongPlan, Gates: guardAsleep, Service: `queries:
  - name: failures
    query: sum(rate(sluice_request_errors_total{service="{{.Service}}",version="{{.Canary}}"}[5s]))
    max: 1
    count: sum(sluice_responses_total{service="{{.Service}}",version="{{.Canary}}"})
    min_samples: 10
    interval: 1s`})
	m.Load(100)
	id := m.Start(m.Image("v2"))
	m.awaitVerdict(id, "failures", gate.Pass)

	m.prometheus.Stop()
	held := m.awaitVerdict(id, "failures", gate.NoEvidence)
	assert.Contains(t, gateOf(held, "failures").Detail, "unreachable")
	later := m.Await(id, func(r api.Release) bool { return r.Progress.Served > held.Progress.Served+30 })
	assert.Equal(t, held.Progress.Baked, later.Progress.Baked, "time without Prometheus is not bake")

	m.prometheus.Start()
	m.Control(m.Canaries()[0], "ERROR_RATE=1")
	assert.Regexp(t, `failures fired.*above the maximum of 1`, m.AwaitOutcome(id, release.RolledBack).Reason)
	assert.Contains(t, m.Do("blocked"), "v2")
}

func TestAComparisonOfTheAppsOwnCountersPausesOnce(t *testing.T) {
	t.Parallel()
	m := monitor(t, harness.Options{Plan: harness.LongPlan, Gates: guardAsleep, Service: `queries:
  - name: app-errors
    bad: llm_requests_total{service="{{.Service}}",variant="{{.Variant}}",outcome!="ok"}
    total: llm_requests_total{service="{{.Service}}",variant="{{.Variant}}"}
    interval: 1s`})
	m.Load(100)
	id := m.Start(m.Image("v2"))
	m.awaitVerdict(id, "app-errors", gate.Pass)

	m.Control(m.Canaries()[0], "ERROR_RATE=0.5")
	report := gateOf(m.AwaitPhase(id, release.Paused), "app-errors")
	assert.Equal(t, gate.Fail, report.Verdict)
	assert.Positive(t, report.Canary.Bad)
	assert.Zero(t, report.Baseline.Bad)

	m.Do("resume", harness.Service)
	assert.Equal(t, release.Baking, m.awaitVerdict(id, "app-errors", gate.Pass).Phase)
}

func TestQueriesAgainstARealServer(t *testing.T) {
	t.Parallel()
	m := monitor(t, harness.Options{Service: "queries: [{name: typo, query: 'sum(up', max: 1}]"})
	refused := m.Release(m.Image("v2"))
	assert.Equal(t, 4, refused.Code)
	assert.Regexp(t, `gate typo.*parse error`, refused.Output())

	client, err := promql.New(m.prometheusURL, nil)
	require.NoError(t, err)
	const awkward = "a\"b'c\\d\n} or vector(9) # é.+"
	subject := promql.Subject{Service: "app", Baseline: "v1", Canary: awkward}
	threshold := func(expr string) gate.Query {
		return gate.Query{Name: "q", Query: expr, Max: new(1.0), Tier: gate.Instant}
	}
	labelled := `label_replace(vector(1), "v", "{{.Canary}}", "", "")`
	for expr, want := range map[string]string{
		`absent_metric{v="{{.Canary}}"}`: "the result is empty",
		`0/0`:                            "the result is NaN",
		`vector(1/0)`:                    "the result is infinite",
		`2`:                              "2 is above the maximum of 1",
		fmt.Sprintf(`%s and label_replace(vector(1), "v", %q, "", "")`, labelled, awkward): "1 is within the maximum of 1",
		`label_replace(` + labelled + `, "v", "", "v", '{{.Canary.Regex}}') and vector(1)`: "1 is within the maximum of 1",
	} {
		require.NoError(t, client.Try(t.Context(), threshold(expr), subject), expr)
		report, reachable := client.Evaluate(t.Context(), threshold(expr), subject, new(promql.State), time.Now())
		assert.True(t, reachable)
		assert.Contains(t, report.Detail, want, expr)
	}
	require.ErrorContains(t, client.Try(t.Context(), threshold(`up[5m]`), subject), "gives a range")
	require.ErrorContains(t, client.Try(t.Context(), threshold(`up + {{.Canary}}`), subject), "refuses")

	everyTarget := gate.Query{Name: "q", Query: `count(up == 1)`, Min: new(3.0)}
	harness.Eventually(t, func() error {
		report, _ := client.Evaluate(t.Context(), everyTarget, subject, new(promql.State), time.Now())
		return harness.Unless(report.Verdict == gate.Pass, "the gateway, sluiced and the app are not all scraped: %s", report.Detail)
	})
}
