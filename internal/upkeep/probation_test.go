package upkeep

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/config"
	"sluice/internal/fleet"
	"sluice/internal/gateway/api"
	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/roster"
	"sluice/internal/secret"
)

func newLedger(t *testing.T) *ledger.Ledger {
	l, err := ledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func openRelease(t *testing.T, l *ledger.Ledger, runID string, req release.Request) release.Release {
	req.Service = "shop"
	r, err := l.Open(t.Context(), req.WorkflowID(), runID, req)
	require.NoError(t, err)
	return r
}

func TestTheLogOfAKeptCanaryIsSavedWithoutWhatWasReplayed(t *testing.T) {
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var log api.Text
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&log))
		_ = json.NewEncoder(w).Encode(api.Text{Text: strings.ReplaceAll(log.Text, "s3cr3t", "[replayed]")})
	}))
	defer gateway.Close()
	t.Setenv("GATEWAY_TOKEN", "token")
	gateways, err := fleet.New([]config.Endpoint{{URL: gateway.URL, Token: secret.Ref{Env: "GATEWAY_TOKEN"}}})
	require.NoError(t, err)
	probation := &Probation{Ledger: newLedger(t), Fleet: gateways}
	r := openRelease(t, probation.Ledger, "run", release.Request{Image: "shop:2"})

	pool := roster.Pool{Service: config.Service{Routing: api.Service{Replay: &api.Replay{}}}}
	require.NoError(t, probation.saveLog(t.Context(), r, pool, "GET /cart?session=s3cr3t"))

	r, err = probation.Ledger.Release(t.Context(), r.ID)
	require.NoError(t, err)
	assert.Equal(t, "GET /cart?session=[replayed]", r.CanaryLog)
}

// The probation has no Temporal here, so asking for a rollback would panic.
func TestACrashLoopLeavesALaterReleaseAlone(t *testing.T) {
	for name, c := range map[string]struct {
		later  release.Request
		alarms int
	}{
		"a release that may be the fix":     {release.Request{Image: "shop:3"}, 1},
		"a rollback that was asked for too": {release.Request{Rollback: true}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, l := t.Context(), newLedger(t)
			promoted := openRelease(t, l, "first", release.Request{Image: "shop:2"})
			require.NoError(t, l.End(ctx, promoted, release.Promoted, "passed", ""))
			promoted, err := l.Release(ctx, promoted.ID)
			require.NoError(t, err)
			openRelease(t, l, "second", c.later)

			for range 2 {
				require.NoError(t, (&Probation{Ledger: l}).revert(ctx, promoted, "shop-1 is crash-looping"))
			}

			const queuedAndEnded = 2
			events, err := l.Events(ctx, promoted.ID, queuedAndEnded)
			require.NoError(t, err)
			require.Len(t, events, c.alarms)
			for _, event := range events {
				assert.Equal(t, release.EventAlarm, event.Kind)
			}
		})
	}
}
