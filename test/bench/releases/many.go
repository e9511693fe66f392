package main

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	_ "modernc.org/sqlite" // the driver

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

const largeSetUp = 500

func name(i int) string { return fmt.Sprint("s", i) }

// configure adds services to the harness's own, each with one container.
func configure(s *harness.Stack, n int) {
	s.Options.Top = ""
	for i := range n {
		s.Options.Top += fmt.Sprintf("  %s: {hosts: %[1]s, container: %[2]s-%[1]s, port: 8080, health_path: /healthz, plan: test, allowed_plans: brief, gates: %[3]s}\n", name(i), s.Name, gates)
	}
}

func many(t harness.T, n, ledger int) {
	s := harness.Prepare(t, harness.Options{Plan: plans, Gates: gates})
	for i := range n {
		s.Run(name(i), s.Name+":v1")
	}
	configure(s, n)
	s.Up()
	var loads []*harness.Load
	for i := range n {
		harness.Eventually(t, func() error {
			return harness.Unless(s.Get("/", "Host", name(i)).Status == 200, "%s is not served", name(i))
		})
		loads = append(loads, harness.StartLoad(t, s.URL, 1, "Host", name(i)))
	}
	startAll := func(image, plan string) (ids []string) {
		for i := range n {
			started, err := s.API().Start(t.Context(), release.Request{Service: name(i), Image: image, Plan: plan})
			harness.Must(t, err)
			ids = append(ids, started.ID)
		}
		return ids
	}
	// Each wait has its own patience, and they come in the order in which the releases began.
	awaitAll := func(ids []string, phase release.Phase, outcome release.Outcome) {
		for _, id := range ids {
			for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(250 * time.Millisecond) {
				r, err := s.API().Release(t.Context(), id, 0, 0)
				harness.Must(t, err)
				if r.Phase == phase && r.Outcome == outcome {
					break
				}
				harness.Must(t, harness.Unless(r.Outcome == "" && time.Now().Before(deadline), "%s is %s: %s", r.Title(), r.State(), r.Reason))
			}
		}
	}

	v2, v3 := s.Image("v2"), s.Image("v3")
	took := repeat(1, func() { awaitAll(startAll(v2, "brief"), release.Ended, release.Promoted) })[0]
	ids := startAll(v3, "")
	awaitAll(ids, release.Baking, "")
	var stopped timings
	for i, id := range ids {
		stopped = append(stopped, timeAbort(t, s, id, "v3", name(i)))
	}
	awaitAll(ids, release.Ended, release.RolledBack)
	sent := 0
	for _, load := range loads {
		sent += load.StopWhole().Sent
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Sluiced.PID()))
	harness.Must(t, err)
	var peak int
	_, err = fmt.Sscan(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), &peak)
	harness.Must(t, err)
	fmt.Print("\n| Services at once | All promoted in | Peak memory of sluiced | Abort, median | Abort, p99 | Failed requests |\n|---:|---:|---:|---:|---:|---:|\n")
	fmt.Printf("| %d | %s | %d MB | %s | %s | 0 of %d |\n", n, took.Round(time.Second/10), peak*1024/1e6, stopped.quantile(0.5), stopped.quantile(0.99), sent)

	if ledger > 0 {
		s.Sluiced.Stop()
		fill(t, filepath.Join(s.DataDir, "ledger.db"), ids[0], ledger)
		for i := n; i < largeSetUp; i++ {
			s.Run(name(i), s.Name+":v1")
		}
		configure(s, largeSetUp)
		s.WriteConfig()
		s.Sluiced.Start()
		harness.Eventually(t, func() error {
			services, err := s.API().Services(t.Context())
			return harness.Unless(err == nil && !slices.ContainsFunc(services, func(s api.Service) bool { return s.Live.Name == "" }), "not all are adopted: %v", err)
		})
		reads(t, s, name(0), fmt.Sprintf("%d services, %d releases", largeSetUp, ledger))
	}
}

// fill copies a real release into the past, one every quarter of an hour, with a firing and a block for each twentieth.
func fill(t harness.T, file, id string, releases int) {
	db, err := sql.Open("sqlite", file)
	harness.Must(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $2)
		INSERT INTO releases (id, service, workflow_id, run_id, request, phase, outcome, reason, baseline, canary, plan, step, started_at, ended_at, progress, preview)
		SELECT 'old' || i, 's' || (i / 20 % $3), workflow_id, run_id, request, phase, outcome, reason, baseline, canary, plan, step,
			started_at - i * 900000000, ended_at - i * 900000000, progress, preview FROM n, releases WHERE id = $1`, id, releases, largeSetUp)
	harness.Must(t, err)
	_, err = db.ExecContext(t.Context(), `
		INSERT INTO blocks SELECT service, id, json_set(canary, '$.name', id), reason, id, 'guard', ended_at FROM releases WHERE id LIKE 'old%' AND rowid % 20 = 0;
		INSERT INTO firings SELECT id, 'errors', 'rollback', service, id, ended_at, json_extract(progress, '$.gates[0]'), 0 FROM releases WHERE id IN (SELECT name FROM blocks)`)
	harness.Must(t, err)
}
