//go:build scale

package scale

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/test/harness"
)

func TestTheLedgerMovesToPostgreSQLInMidBake(t *testing.T) {
	s := harness.New(t, harness.Options{Plan: harness.LongPlan, Gates: "{warmup: 1h}"})
	s.Do("block", "app", "v0", "--reason", "made on SQLite")
	load, id := s.Load(100), s.Start(s.Image("v2"))
	s.AwaitTraffic(id)

	s.Options.Top, s.Sluiced.Env = "ledger: {postgres: {env: LEDGER}}", []string{"LEDGER=" + harness.StartPostgres(t).NewDatabase()}
	s.WriteConfig()
	move := func() harness.Result { return harness.Run(t, s.Dir, s.Sluiced.Env, s.Sluiced.Argv[0], "move-ledger") }
	assert.Contains(t, move().Stderr, "another sluiced is using")
	s.Sluiced.Stop()
	moved := move()
	require.Zero(t, moved.Code, moved.Output())
	assert.Contains(t, move().Stderr, "already holds")
	s.Sluiced.Start()

	assert.Contains(t, s.Do("blocked"), "made on SQLite")
	s.Do("promote", "app")
	s.AwaitOutcome(id, release.Promoted)
	s.Serves("v2")
	load.StopWhole()
}
