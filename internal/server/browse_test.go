package server_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/config"
	"sluice/internal/gate"
	"sluice/internal/release"
)

func TestTextStaysTextOnEveryPage(t *testing.T) {
	const markup = `"><img src=x>`
	w, ctx := newWorld(t), t.Context()
	r := w.baking()
	_, err := w.ledger.SaveProgress(ctx, r.ID, 1, release.Progress{Gates: []gate.Report{{Name: markup, Detail: markup}}}, []byte("{}"))
	require.NoError(t, err)
	require.NoError(t, w.ledger.AddSample(ctx, r.ID, release.Sample{At: time.Now(), Evidence: map[string]float64{markup: 2}}))
	require.NoError(t, w.ledger.SaveLog(ctx, r.ID, markup))
	require.NoError(t, w.ledger.BlockName(ctx, "checkout", "v2", markup, markup))
	assert.Contains(t, w.send("GET /ui/releases/"+r.ID, "", bearer("reader")).body, "<main data-live>")
	saved := w.send("GET /api/v1/releases/checkout/page", "", bearer("reader")).body
	assert.NotContains(t, saved, "<script")
	assert.NotContains(t, saved, "<a ")
	require.NoError(t, w.ledger.End(ctx, r, release.RolledBack, markup, markup))

	for _, path := range []string{"/ui/", "/ui/services/checkout", "/ui/releases/" + r.ID, "/ui/releases/%3Cimg%20src=x%3E", "/api/v1/releases/checkout/page"} {
		page := w.send("GET "+path, "", bearer("reader"))
		assert.Contains(t, page.body, "&lt;img src=x&gt;", path)
		assert.NotContains(t, page.body, "<img", path)
		assert.NotContains(t, page.body, "NaN", path)
		assert.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'")
	}
}

// BenchmarkOverview renders the overview of 500 services from a ledger of 100,000 releases.
func BenchmarkOverview(b *testing.B) {
	w := newWorld(b)
	cfg := w.options.Config()
	for i := range 500 {
		cfg.Services[fmt.Sprint("service", i)] = config.Service{}
	}
	db, err := sql.Open("sqlite", filepath.Join(cfg.DataDir, "ledger.db"))
	require.NoError(b, err)
	defer db.Close()
	progress, err := json.Marshal(release.Progress{Gates: slices.Repeat([]gate.Report{{Name: "errors", Detail: strings.Repeat("detail ", 10)}}, 10)})
	require.NoError(b, err)
	_, err = db.ExecContext(b.Context(), `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
		INSERT INTO releases (id, service, workflow_id, run_id, request, phase, outcome, reason, canary, started_at, ended_at, progress, preview)
		SELECT 'r' || i, 'service' || (i % 500), '', '', '{}', 'ended', 'promoted', 'it is live', '{"name":"v' || i || '"}', i, i, $1, '' FROM n`, string(progress))
	require.NoError(b, err)
	_, err = db.ExecContext(b.Context(), `INSERT INTO services (name) SELECT DISTINCT service FROM releases`)
	require.NoError(b, err)
	for b.Loop() {
		page := w.send("GET /ui/", "", bearer("reader"))
		require.Equal(b, http.StatusOK, page.status)
		require.Contains(b, page.body, "v100000")
	}
}
