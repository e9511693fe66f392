//go:build interop

package interop

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

// alerting adds Alertmanager, with the shipped configuration and a token that can only send alerts.
func alerting(t *testing.T, options harness.Options) monitored {
	t.Helper()
	token := filepath.Join(harness.TempDir(t), "alerts.token")
	require.NoError(t, os.WriteFile(token, []byte(rand.Text()+rand.Text()), 0o600))
	options.Top = fmt.Sprintf("tokens: [{name: alertmanager, file: %q, scopes: ['alerts:write']}]", token)
	m := monitor(t, options)
	config := adaptShipped(t, "alertmanager.yml",
		"http://127.0.0.1:8090", m.APIURL, "/etc/sluice/alerts.token", token,
		"group_interval: 10s", "group_interval: 1s", "repeat_interval: 1m", "repeat_interval: 1s",
	)
	harness.NewProcess(t, "http://"+m.alertsAddress+"/-/ready", "prometheus-alertmanager", "--config.file", config,
		"--web.listen-address", m.alertsAddress, "--cluster.listen-address=", "--storage.path", harness.TempDir(t)).Start()
	return m
}

// webhooks reads one of Alertmanager's counters of webhook calls.
func (m monitored) webhooks(t *testing.T, counter string) int {
	t.Helper()
	metrics := harness.Fetch(t.Context(), http.MethodGet, "http://"+m.alertsAddress+"/metrics", "").Body
	match := regexp.MustCompile(counter + `\{integration="webhook"\} (\d+)`).FindStringSubmatch(metrics)
	require.NotNil(t, match, "no %s", counter)
	count, err := strconv.Atoi(match[1])
	require.NoError(t, err)
	return count
}

func TestTheShippedRulesRollBackAndTheirStaleAlertSparesTheNextCanary(t *testing.T) {
	t.Parallel()
	m := alerting(t, harness.Options{Plan: harness.LongPlan, Gates: guardAsleep})
	m.Load(100)
	bad := m.AwaitOutcome(m.Start(m.Image("v2", "OUTCOME=render_error", "PROMPT_VERSION=p2")), release.RolledBack)
	assert.Contains(t, bad.Reason, "CanaryHardFailure")
	assert.Contains(t, m.Do("blocked"), "v2")

	// The alert about v2 goes on firing for a minute.
	id := m.Start(m.Image("v3", "PROMPT_VERSION=p3"))
	m.AwaitTraffic(id)
	const sent = "alertmanager_notification_requests_total"
	before := m.webhooks(t, sent)
	harness.Eventually(t, func() error {
		return harness.Unless(m.webhooks(t, sent) >= before+4, "the stale alert has not been repeated")
	})
	assert.Zero(t, m.webhooks(t, "alertmanager_notification_requests_failed_total"))
	served := m.AwaitTraffic(id).Progress.Served
	m.Await(id, func(r api.Release) bool { return r.Phase == release.Baking && r.Progress.Served > served+20 })
	assert.NotContains(t, m.Do("blocked"), "v3")
}
