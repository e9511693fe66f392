package ledger_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/ledger"
	"sluice/internal/release"
)

func openSQLite(t *testing.T, path string) *ledger.Ledger {
	t.Helper()
	l, err := ledger.OpenSQLite(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestSQLite(t *testing.T) {
	suite(t, func(t *testing.T) func() *ledger.Ledger {
		path := filepath.Join(t.TempDir(), "a ledger?#.db")
		return func() *ledger.Ledger { return openSQLite(t, path) }
	})
}

// restore makes a database from a dump, and runs more SQL on it.
func restore(t *testing.T, dump, more string) string {
	t.Helper()
	statements, err := os.ReadFile(dump)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "ledger.db")
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), string(statements)+more)
	require.NoError(t, err)
	return path
}

// holdsTheSample checks what each sample was left with: v2 promoted, and then v3 rolled back and refused.
func holdsTheSample(t *testing.T, l *ledger.Ledger) {
	t.Helper()
	ctx := t.Context()
	history, err := l.History(ctx, ledger.Filter{})
	require.NoError(t, err)
	require.Len(t, history, 3)
	assert.Equal(t, []release.Outcome{release.Refused, release.RolledBack, release.Promoted}, []release.Outcome{history[0].Outcome, history[1].Outcome, history[2].Outcome})
	assert.InDelta(t, 10, history[2].Plan.Steps[0].Percent, 0)
	assert.Positive(t, history[2].Progress.Canary.Requests)
	service, err := l.Service(ctx, "app")
	require.NoError(t, err)
	assert.Equal(t, "v2 v1", service.Live.Name+" "+service.Past[0].Name)
	blocks, err := l.Blocks(ctx, "app")
	require.NoError(t, err)
	assert.True(t, blocks[0].Matches(history[1].Canary))
	firings, err := l.Firings(ctx, time.Unix(0, 0))
	require.NoError(t, err)
	assert.Positive(t, firings[0].Gate.Canary.Bad)
	events, err := l.Events(ctx, history[1].ID, 0)
	require.NoError(t, err)
	assert.Equal(t, release.EventEnded, events[len(events)-1].Kind)
	samples, err := l.Samples(ctx, history[2].ID)
	require.NoError(t, err)
	assert.Positive(t, samples[len(samples)-1].Baseline.Requests)
}

func TestTheSampleOfEveryFormatOpensWhole(t *testing.T) {
	dumps, err := filepath.Glob("testdata/format-*.sql")
	require.NoError(t, err)
	migrations, err := os.ReadDir("migrations")
	require.NoError(t, err)
	require.Len(t, dumps, len(migrations), "each migration needs a sample: dump the ledger that make demo leaves")
	for _, dump := range dumps {
		holdsTheSample(t, openSQLite(t, restore(t, dump, "")))
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	path := restore(t, "testdata/format-1.sql", "INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1);")
	_, err := ledger.OpenSQLite(t.Context(), path)
	assert.ErrorContains(t, err, "its format is 999")
}
