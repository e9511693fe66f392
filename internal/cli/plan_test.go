package cli

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate/sim"
	gateway "sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

func TestPlanNeedsNoServerForGivenFigures(t *testing.T) {
	serve(t, func(http.ResponseWriter, *http.Request) { t.Error("plan called the server") })
	code, out, errOut := sluice(t, "plan", "--rate", "200", "--error-rate", "0.5%")
	require.Zero(t, code, errOut)
	assert.Regexp(t, `1 +10% +15m +18000 +15s`, out)
	assert.Regexp(t, `total +100% +100% +11s +\d\n`, out)
	assert.Contains(t, out, "False rollbacks: 0")

	for args, want := range map[string]string{
		"--requests 100":                 `Poisson +0.0527 +0.0527 +19 windows, 95 minutes`,
		"--requests 100 --consecutive 2": `Poisson +0.0527 +0.00277 +361 windows, 30 hours`,
		"--rate 20 --step 5:1m":          `binomial +0.00123 `,
	} {
		_, out, _ = sluice(t, strings.Fields("plan --error-rate 0.02 --threshold 5% "+args)...)
		assert.Regexp(t, want, out)
	}
}

func TestPlanUsesAServicesTrafficAndPlan(t *testing.T) {
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/routes") {
			answer(w, []gateway.Route{{Name: "GET /", Requests: 9999}, {Name: "POST /checkout", Requests: 1}})
			return
		}
		detail := api.ServiceDetail{Plan: release.BuiltinPlans()["progressive"]}
		if strings.HasSuffix(r.URL.Path, "/busy") {
			detail.Rate, detail.ErrorRate = 40, 0.2
		}
		answer(w, detail)
	})
	code, out, errOut := sluice(t, "plan", "--service", "busy", "--json")
	require.Zero(t, code, errOut)
	var f sim.Forecast
	require.NoError(t, json.Unmarshal([]byte(out), &f))
	require.Len(t, f.Steps, 3)
	assert.InDelta(t, 600, f.Steps[0].CanaryRequests, 0.01)
	assert.Len(t, f.Regressions, 3, "ten times 20% is the total failure")
	_, out, _ = sluice(t, "plan", "busy")
	assert.Regexp(t, `POST /checkout +0.01% .* 0%\n(.*\n)1 of the 2 routes are too rare`, out)

	code, _, errOut = sluice(t, "plan", "quiet")
	assert.Equal(t, exitFailure, code)
	assert.Contains(t, errOut, "quiet has no measured traffic")
}

func TestPlanRefusesBadFigures(t *testing.T) {
	serve(t, func(http.ResponseWriter, *http.Request) { t.Error("plan called the server") })
	for args, want := range map[string]string{
		"":                                        "name a service",
		"--rate 5":                                "--error-rate",
		"--rate NaN --error-rate 0":               "--rate is NaN",
		"--rate 5 --error-rate 2":                 "such as 2%",
		"--rate 5 --error-rate 100%":              "below 100%",
		"--rate 5 --error-rate 0 --step 10":       "PERCENT:BAKE",
		"--rate 5 --error-rate 0 --plan careful":  "choose from",
		"--rate 5 --error-rate 0 --consecutive 2": "--threshold too",
	} {
		code, _, errOut := sluice(t, strings.Fields("plan "+args)...)
		assert.Equal(t, exitUsage, code, args)
		assert.Contains(t, errOut, want)
	}
}
