//go:build faults

package faults

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"sluice/internal/release"
	"sluice/internal/secret"
	"sluice/test/githubstub"
	"sluice/test/harness"
)

func TestABackupRestoresAndAReleaseResumesFromIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, harness.Options{Plan: waitingPlan}, embedded)
	backup := t.TempDir()
	// These are the documented steps: with sluiced stopped, its two databases are the whole of its state.
	transfer := func(from, to string) {
		r.Sluiced.Stop()
		copied := harness.Run(t, "", nil, "sh", "-c", `rm -f "$1"/ledger.db* "$1"/temporal.db* && cp "$0"/ledger.db* "$0"/temporal.db* "$1"`, from, to)
		require.Zero(t, copied.Code, copied.Output())
		r.Sluiced.Start()
	}
	promote := func(version string) {
		id := r.Start(r.Image(version))
		r.AwaitTraffic(id)
		r.Do("promote", "app")
		r.AwaitOutcome(id, release.Promoted)
	}

	id := r.begin(r.good("v2"))
	r.AwaitTraffic(id)
	transfer(r.DataDir, backup)
	transfer(backup, r.DataDir)
	r.load.AwaitAnswers("v2", 10)
	r.Do("abort", "app")
	r.settled(id, release.RolledBack, "v1")

	// An older backup knows neither the live version nor the gateway's epoch.
	transfer(r.DataDir, backup)
	promote("v3")
	promote("v4")
	transfer(backup, r.DataDir)
	assert.Contains(t, r.Do("blocked"), "v2")
	promote("v5")
	r.Serves("v5")
	r.load.StopWhole()
}

func TestNoSecretAppearsAnywhere(t *testing.T) {
	t.Parallel()
	const planted, signing = "planted-in-the-environment", "planted-signing-secret"
	var mu sync.Mutex
	var seen strings.Builder
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = io.Copy(&seen, req.Body)
	}))
	defer webhook.Close()
	files := t.TempDir()
	secrets := []string{planted, signing, "planted-pipeline-token", "planted-hook-token", "/planted-slack-path", githubstub.Token}
	for name, value := range map[string]string{"signing": signing, "pipeline": secrets[2], "hook": secrets[3], "slack": webhook.URL + secrets[4]} {
		require.NoError(t, os.WriteFile(filepath.Join(files, name), []byte(value), 0o600))
	}
	r := newRig(t, harness.Options{
		// The demo app logs its version as it starts, as careless apps log their settings.
		Run: []string{"--env", "DATABASE_PASSWORD=" + planted}, Service: "canary_env: {APP_VERSION: " + planted + "}\nhooks: {smoke: outside}",
		Top: fmt.Sprintf(`tokens: [{name: ci, file: %[1]s/pipeline, scopes: "release:start"}]
hooks: {outside: {url: %[2]q, token: {file: %[1]s/hook}}}
notify: {audit: {url: %[2]q, secret: {file: %[1]s/signing}}, chat: {slack: {file: %[1]s/slack}}}`, files, webhook.URL),
	}, embedded)
	gatewayToken, err := secret.Ref{File: filepath.Join(r.DataDir, "gateway.token")}.Read()
	require.NoError(t, err)
	secrets = append(secrets, r.Token(), gatewayToken)

	r.bad = []string{planted}
	places := map[string]string{}
	for _, story := range []struct {
		req     release.Request
		outcome release.Outcome
	}{{r.good("v2"), release.Promoted}, {r.broken("v3"), release.RolledBack}} {
		ended := r.settled(r.begin(story.req), story.outcome, "v2")
		places["page"] += harness.Fetch(t.Context(), http.MethodGet, ended.URL, "", "Authorization", "Bearer "+r.Token()).Body
		places["status"] += r.Do("status", ended.ID, "--json")
		for events := r.Temporal().GetWorkflowHistory(t.Context(), ended.WorkflowID, ended.RunID, false, 0); events.HasNext(); {
			event, err := events.Next()
			require.NoError(t, err)
			raw, err := proto.Marshal(event)
			require.NoError(t, err)
			places["history"] += string(raw)
		}
	}
	assert.Contains(t, places["page"], "demoapp [$")
	harness.Eventually(t, func() error {
		mu.Lock()
		defer mu.Unlock()
		places["notifications"] = seen.String()
		return harness.Unless(strings.Count(seen.String(), "errors fired") >= 2, "both notifiers have yet to hear of the rollback")
	})
	for _, d := range r.github.Deployments() {
		statuses, _ := json.Marshal(d.Statuses)
		places["GitHub"] += string(d.Payload) + string(statuses)
	}
	places["logs"], places["doctor"] = r.Sluiced.Log()+r.Gateway.Log(), r.Sluice("doctor").Output()
	places["metrics"] = harness.Fetch(t.Context(), http.MethodGet, r.APIURL+"/metrics", "").Body + harness.Fetch(t.Context(), http.MethodGet, r.AdminURL+"/metrics", "").Body
	for place, text := range places {
		require.NotEmpty(t, text, place)
		for _, value := range secrets {
			assert.False(t, strings.Contains(text, value), "%s holds %s", place, value)
		}
	}
}
