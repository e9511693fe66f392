package promql_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/outside/promql"
)

var subject = promql.Subject{Service: "shop", Baseline: "v1", Canary: "v2", PlannedBake: 15 * time.Minute}

// rig stands in for Prometheus, to run hours of readings at once. test/interop uses the real one.
type rig struct {
	t      *testing.T
	client *promql.Client
	query  gate.Query
	state  promql.State
	now    time.Time

	mu sync.Mutex
	// series holds each expression's values. Those of an expression that starts with sum have no name.
	series map[string][]string
	down   bool
	asked  int
}

func newRig(t *testing.T, q gate.Query) *rig {
	t.Helper()
	require.NoError(t, q.Validate())
	r := &rig{t: t, query: q, now: time.Unix(1e9, 0), series: map[string][]string{}}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	var err error
	r.client, err = promql.New(server.URL, nil)
	require.NoError(t, err)
	return r
}

func (r *rig) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.asked++; r.down {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	expr, name := req.FormValue("query"), `,"__name__":"m"`
	if strings.HasPrefix(expr, "sum") {
		name = ""
	}
	var results []string
	for i, value := range r.series[expr] {
		results = append(results, fmt.Sprintf(`{"metric":{"instance":"%d"%s},"value":[1,%q]}`, i, name, value))
	}
	_, _ = fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":[%s]}}`, strings.Join(results, ","))
}

func (r *rig) set(expr string, values ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.series[expr] = values
}

// after passes the state through JSON, as a workflow does.
func (r *rig) after(d time.Duration) (gate.Report, bool) {
	r.t.Helper()
	stored, err := json.Marshal(r.state)
	require.NoError(r.t, err)
	r.state, r.now = promql.State{}, r.now.Add(d)
	require.NoError(r.t, json.Unmarshal(stored, &r.state))
	return r.client.Evaluate(r.t.Context(), r.query, subject, &r.state, r.now)
}

func (r *rig) next() gate.Report {
	r.t.Helper()
	report, _ := r.after(gate.DefaultInterval)
	return report
}

func TestMissingDataIsNamedAndNeitherPassesNorFails(t *testing.T) {
	r := newRig(t, gate.Query{Name: "q", Query: "x", Max: new(1.0), Tier: gate.Instant})
	for want, values := range map[string][]string{"is empty": nil, "is NaN": {"0", "NaN"}, "is infinite": {"+Inf"}} {
		r.set("x", values...)
		report, reachable := r.after(time.Minute)
		assert.True(t, reachable)
		assert.Equal(t, gate.NoEvidence, report.Verdict)
		assert.Equal(t, "the result "+want, report.Detail)
	}
	r.down = true
	report, reachable := r.after(time.Minute)
	assert.False(t, reachable)
	assert.Equal(t, gate.NoEvidence, report.Verdict)
	assert.Contains(t, report.Detail, "unreachable")

	r.down = false
	r.set("x", "NaN", "2")
	report, _ = r.after(5 * time.Second)
	assert.Equal(t, gate.Fail, report.Verdict)
}

func TestThresholdNeedsSamplesAndConsecutiveBreaches(t *testing.T) {
	r := newRig(t, gate.Query{Name: "q", Query: "x", Min: new(0.9), Count: "n", MinSamples: 50, Action: gate.Pause})
	r.set("x", "0")
	r.set("n", "20", "29")
	assert.Equal(t, "needs 50 samples, and has 49", r.next().Detail)

	r.set("n", "50")
	for i, reading := range []struct {
		value string
		want  gate.Verdict
	}{{"0", gate.NoEvidence}, {"0", gate.NoEvidence}, {"0.9", gate.Pass}, {"0", gate.NoEvidence}, {"0", gate.NoEvidence}, {"0", gate.Fail}, {"1", gate.Fail}} {
		r.set("x", reading.value)
		assert.Equal(t, reading.want, r.next().Verdict, "reading %d", i)
	}

	r.set("x", "0")
	r.state.Resume()
	for range 5 {
		assert.Equal(t, gate.Pass, r.next().Verdict)
	}
	r.state.NextStep()
	assert.Equal(t, []gate.Verdict{gate.NoEvidence, gate.NoEvidence, gate.Fail}, []gate.Verdict{r.next().Verdict, r.next().Verdict, r.next().Verdict})
}

func TestTheIntervalIsHonoured(t *testing.T) {
	r := newRig(t, gate.Query{Name: "q", Query: "x", Max: new(1.0)})
	for range 60 {
		r.after(time.Second)
	}
	assert.Equal(t, 4, r.asked)
}

// arms drives a comparison's counters.
type arms struct {
	*rig
	prefix           string
	canary, baseline gate.Counts
}

func newArms(t *testing.T, prefix string) *arms {
	t.Helper()
	return &arms{
		rig:    newRig(t, gate.Query{Name: "q", Bad: prefix + "bad_{{.Version}}", Total: prefix + "all_{{.Version}}"}),
		prefix: prefix, baseline: gate.Counts{Bad: 5000, Total: 1e6},
	}
}

func (a *arms) serve(readings int, canary, baseline gate.Counts) (report gate.Report) {
	for range readings {
		a.canary, a.baseline = a.canary.Add(canary), a.baseline.Add(baseline)
		for version, counts := range map[string]gate.Counts{"v1": a.baseline, "v2": a.canary} {
			a.set(a.prefix+"all_"+version, fmt.Sprint(counts.Total))
			if a.set(a.prefix + "bad_" + version); counts.Bad > 0 {
				a.set(a.prefix+"bad_"+version, fmt.Sprint(counts.Bad))
			}
		}
		report = a.next()
	}
	return report
}

var usualCanary, usualBaseline = gate.Counts{Bad: 3, Total: 300}, gate.Counts{Bad: 27, Total: 2700}

func TestComparisonCountsIncreasesAndPausesOnAWorseCanary(t *testing.T) {
	a := newArms(t, "")
	report := a.serve(11, usualCanary, usualBaseline)
	assert.Equal(t, gate.Pass, report.Verdict)
	assert.Equal(t, gate.Counts{Bad: 270, Total: 27000}, report.Baseline)

	assert.Equal(t, gate.Pass, a.serve(10, gate.Counts{Bad: 90, Total: 300}, gate.Counts{Bad: 810, Total: 2700}).Verdict)
	report = a.serve(8, gate.Counts{Bad: 30, Total: 300}, usualBaseline)
	assert.Equal(t, gate.Fail, report.Verdict)
	assert.Equal(t, gate.Pause, report.Action)
}

func TestComparisonSurvivesResets(t *testing.T) {
	for prefix, want := range map[string]int64{"": 3 * 2700, "sum_": 2 * 2700} {
		a := newArms(t, prefix)
		a.serve(2, usualCanary, usualBaseline)
		a.baseline = gate.Counts{}
		assert.Equal(t, want, a.serve(2, usualCanary, usualBaseline).Baseline.Total)
	}
}

func TestComparisonWithAbsentSeries(t *testing.T) {
	a := newArms(t, "")
	assert.Equal(t, "the canary's total is empty", a.next().Detail)
	a.baseline.Bad = 0
	report := a.serve(3, gate.Counts{Total: 300}, gate.Counts{Total: 2700})
	assert.Equal(t, gate.NoEvidence, report.Verdict)
	assert.Contains(t, report.Detail, "export it at zero")
	assert.Equal(t, gate.Fail, a.serve(5, gate.Counts{Bad: 30, Total: 300}, gate.Counts{Total: 2700}).Verdict)
}

func TestComparisonDoesNotWaitForEverForAnIdleBaseline(t *testing.T) {
	a := newArms(t, "")
	assert.Equal(t, gate.NoEvidence, a.serve(20, gate.Counts{}, usualBaseline).Verdict)
	a = newArms(t, "")
	assert.Equal(t, gate.NoEvidence, a.serve(4, usualCanary, gate.Counts{}).Verdict)
	assert.Equal(t, gate.Pass, a.serve(6, usualCanary, gate.Counts{}).Verdict)
}

func TestAnAddressIsCheckedAndItsPasswordKept(t *testing.T) {
	_, err := promql.New("prometheus:9090", nil)
	require.ErrorContains(t, err, "not an HTTP address")

	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	client, err := promql.New(strings.Replace(server.URL, "//", "//me:hunter2@", 1), nil)
	require.NoError(t, err)
	err = client.Try(t.Context(), gate.Query{Name: "q", Query: "x", Max: new(1.0)}, subject)
	require.ErrorContains(t, err, "unreachable")
	assert.NotContains(t, err.Error(), "hunter2")
}
