//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/test/harness"
)

func dashboardQueries(t *testing.T) (queries []string) {
	source, err := os.ReadFile("../../deploy/grafana/canary.json")
	require.NoError(t, err)
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	require.NoError(t, json.Unmarshal(source, &dashboard))
	grafana := strings.NewReplacer("$service", harness.Service, "$__rate_interval", "4s", "label_values(", "count(", ", service)", ") by (service)")
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, grafana.Replace(variable.Query))
		}
	}
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		for _, target := range panel.Targets {
			queries = append(queries, grafana.Replace(target.Expr))
		}
	}
	return queries
}

func TestEveryDashboardQueryShowsARelease(t *testing.T) {
	s := harness.New(t, harness.Options{Plan: harness.LongPlan})
	dir, address := t.TempDir(), harness.FreeAddress(t)
	settings := filepath.Join(dir, "prometheus.yml")
	require.NoError(t, os.WriteFile(settings, fmt.Appendf(nil, "{global: {scrape_interval: 500ms}, scrape_configs: [{job_name: sluice, static_configs: [{targets: [%q, %q]}]}]}",
		strings.TrimPrefix(s.AdminURL, "http://"), strings.TrimPrefix(s.APIURL, "http://")), 0o600))
	harness.NewProcess(t, "http://"+address+"/-/ready", "prometheus", "--config.file="+settings, "--storage.tsdb.path="+dir, "--web.listen-address="+address).Start()
	client, err := promapi.NewClient(promapi.Config{Address: "http://" + address})
	require.NoError(t, err)

	began := time.Now()
	awaitData := func(query string) {
		harness.Eventually(t, func() error {
			value, _, _, err := promv1.NewAPI(client).QueryRange(t.Context(), query, promv1.Range{Start: began, End: time.Now(), Step: 500 * time.Millisecond})
			require.NoError(t, err, query)
			matrix, _ := value.(model.Matrix)
			for _, series := range matrix {
				for _, sample := range series.Values {
					// A line of zeros would also come from a query that reads the wrong series.
					if v := float64(sample.Value); v > 0 && !math.IsInf(v, 0) {
						return nil
					}
				}
			}
			return fmt.Errorf("no data for %s", query)
		})
	}
	s.Load(100)
	id := s.Start(s.Image("v2"))
	awaitData(`rate(stella_router_requests_total{version="v2"}[4s])`)
	s.Control(s.Canaries()[0], "ERROR_RATE=1")
	s.AwaitOutcome(id, release.RolledBack)
	for _, query := range dashboardQueries(t) {
		awaitData(query)
	}
}
