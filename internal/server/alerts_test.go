package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	router "sluice/internal/gateway/api"
)

func alert(status, labels string, age time.Duration) string {
	return fmt.Sprintf(`{"status":%q,"labels":{"alertname":"Errors",%s},"annotations":{"summary":"too many"},"startsAt":%q,"endsAt":"0001-01-01T00:00:00Z"}`,
		status, labels, time.Now().Add(-age).Format(time.RFC3339Nano))
}

func (w *world) alert(alerts ...string) int {
	body := `{"version":"4","status":"firing","notification_reason":"first","alerts":[` + strings.Join(alerts, ",") + `]}`
	return w.send("POST /api/v1/alerts", body, bearer("alerts")).status
}

func bystanders() []string {
	return []string{
		alert("resolved", `"service":"checkout","version":"v2"`, 0),
		alert("firing", `"service":"checkout","version":"v1"`, 0),
		alert("firing", `"service":"checkout","prompt_version":"p6"`, 0),
		alert("firing", `"service":"checkout","variant":"baseline"`, 0),
		alert("firing", `"service":"checkout"`, time.Hour),
		alert("firing", `"service":"cart","version":"v2"`, 0),
		alert("firing", `"service":"unknown","version":"v2"`, 0),
		alert("firing", `"version":"v2"`, 0),
	}
}

func TestAlertsAboutAnythingElseStopNothing(t *testing.T) {
	w := newWorld(t)
	w.baking()
	assert.Equal(t, http.StatusOK, w.alert(bystanders()...))
	assert.Equal(t, router.Watching, w.guard().State)
	assert.Empty(t, w.temporal.heard())
}

func TestAnAlertStopsAndBlocksItsCanaryOnceWithoutTemporal(t *testing.T) {
	for _, labels := range []string{`,"version":"v2"`, `,"prompt_version":"p7"`, ``} {
		w := newWorld(t)
		r := w.baking()
		w.temporal.with(func() { w.temporal.down = true })
		for range 2 {
			assert.Equal(t, http.StatusOK, w.alert(append(bystanders(), alert("firing", `"service":"checkout"`+labels, 0))...))
		}
		assert.Equal(t, router.Tripped, w.guard().State, labels)
		blocks, err := w.ledger.Blocks(t.Context(), "checkout")
		require.NoError(t, err)
		require.Len(t, blocks, 1)
		assert.Equal(t, r.Canary, blocks[0].Version)
		audit, err := w.ledger.AuditLog(t.Context(), "checkout", 10)
		require.NoError(t, err)
		require.Len(t, audit, 1)
		assert.Equal(t, "v2: alert Errors fired: too many", audit[0].Detail)
	}
}

func TestAnAlertThatCouldNotBeActedOnAsksForARetry(t *testing.T) {
	w := newWorld(t)
	w.baking()
	firing := alert("firing", `"service":"checkout","version":"v2"`, 0)
	require.NoError(t, w.gateway.DeleteInstance(t.Context(), "checkout", "v1"))
	assert.Equal(t, http.StatusServiceUnavailable, w.alert(firing))
	assert.NotEqual(t, router.Tripped, w.guard().State, "the canary is the last version that can serve")
	w.admin.Close()
	assert.Equal(t, http.StatusServiceUnavailable, w.alert(firing))
	require.NoError(t, w.ledger.Close())
	assert.Equal(t, http.StatusServiceUnavailable, w.alert(firing))
}

func TestABatchOverTheLimitsIsRefused(t *testing.T) {
	w := newWorld(t)
	assert.Equal(t, http.StatusOK, w.alert(strings.Repeat("{},", 99_999)+"{}"))
	assert.Equal(t, http.StatusRequestEntityTooLarge, w.alert(strings.Repeat("{},", 5_000_000)+"{}"))
	assert.Equal(t, http.StatusRequestEntityTooLarge, w.alert(alert("firing", strings.Repeat(`"a":"b",`, 200_000)+`"z":""`, 0)))
}
