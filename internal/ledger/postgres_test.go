//go:build interop

package ledger_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/ledger"
	"sluice/test/harness"
)

func TestPostgreSQL(t *testing.T) {
	server := harness.StartPostgres(t)
	fresh := func(t *testing.T) func() *ledger.Ledger {
		url := server.NewDatabase()
		return func() *ledger.Ledger {
			l, err := ledger.OpenPostgres(t.Context(), url)
			require.NoError(t, err)
			t.Cleanup(func() { _ = l.Close() })
			return l
		}
	}
	suite(t, fresh)

	t.Run("a SQLite ledger moves across whole", func(t *testing.T) {
		from, to := openSQLite(t, restore(t, "testdata/format-1.sql", "")), fresh(t)()
		_, err := from.CopyTo(t.Context(), to)
		require.NoError(t, err)
		holdsTheSample(t, to)
		_, err = from.CopyTo(t.Context(), to)
		assert.ErrorContains(t, err, "already holds")
	})
}
