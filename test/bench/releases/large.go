package main

import (
	"database/sql"
	"fmt"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver

	"sluice/internal/release"
	"sluice/test/harness"
)

const largeSetUp = 500

// large times the reads on a host with many services and a long history.
func large(t harness.T, releases int) {
	s := withServices(t, largeSetUp)
	load := s.Load(100)
	id := s.Start(s.Image("v2"))
	s.AwaitTraffic(id)
	s.Do("abort", id)
	s.AwaitOutcome(id, release.RolledBack)
	load.StopWhole()

	s.Sluiced.Stop()
	fill(t, filepath.Join(s.DataDir, "ledger.db"), id, releases)
	s.Sluiced.Start()
	s.Do("doctor") // outlasts the look that sluiced takes at every service when it starts
	reads(t, s, name(0), fmt.Sprintf("%d services and %d releases", largeSetUp, releases))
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
