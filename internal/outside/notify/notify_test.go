package notify_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/config"
	"sluice/internal/ledger"
	"sluice/internal/ledger/outbox"
	"sluice/internal/outside/notify"
	"sluice/internal/release"
	"sluice/internal/secret"
)

type received struct {
	header http.Header
	body   []byte
}

func receiver(t *testing.T, status int) (*httptest.Server, chan received) {
	inbox := make(chan received, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		inbox <- received{r.Header, body}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server, inbox
}

func variable(t *testing.T, value string) secret.Ref {
	t.Setenv("NOTIFY_SECRET", value)
	return secret.Ref{Env: "NOTIFY_SECRET"}
}

func deliver(t *testing.T, settings config.Notifier, kind release.EventKind, message string) error {
	notifier, err := notify.New(settings, "https://sluice.example.com/")
	require.NoError(t, err)
	return notifier.Deliver(t.Context(), ledger.Delivery{
		Release: release.Release{ID: "r1", Status: release.Status{
			Service: "checkout", Outcome: release.RolledBack, Canary: release.Version{Name: "v2", Env: map[string]string{"KEY": "planted"}},
		}},
		Event: release.Event{Seq: 7, Kind: kind, Message: message},
	})
}

func TestAWebhookIsSignedAndHearsOnlyWhatMatters(t *testing.T) {
	server, inbox := receiver(t, http.StatusNoContent)
	settings := config.Notifier{URL: server.URL, Secret: variable(t, "key")}
	require.NoError(t, deliver(t, settings, release.EventTraffic, "10%"))
	for kind, outcome := range map[release.EventKind]release.Outcome{
		release.EventPaused: "", release.EventApproval: "", release.EventGate: "", release.EventEnded: release.RolledBack,
	} {
		require.NoError(t, deliver(t, settings, kind, "text"))
		got := <-inbox
		mac := hmac.New(sha256.New, []byte("key"))
		fmt.Fprintf(mac, "%s.%s", got.header.Get("X-Sluice-Timestamp"), got.body)
		assert.Equal(t, fmt.Sprintf("sha256=%x", mac.Sum(nil)), got.header.Get("X-Sluice-Signature"))
		var message notify.Message
		require.NoError(t, json.Unmarshal(got.body, &message))
		assert.Equal(t, notify.Message{
			ID: "r1-7", Event: release.Event{Seq: 7, Kind: kind, Message: "text"}, Release: "r1", Service: "checkout", Version: "v2",
			Outcome: outcome, URL: "https://sluice.example.com/ui/releases/r1",
		}, message)
		assert.NotContains(t, string(got.body), "planted")
	}
	settings.Services = []string{"cart"}
	require.NoError(t, deliver(t, settings, release.EventEnded, "text"))
	assert.Empty(t, inbox)
}

func TestSlackShowsAReasonAsText(t *testing.T) {
	server, inbox := receiver(t, http.StatusOK)
	require.NoError(t, deliver(t, config.Notifier{Slack: variable(t, server.URL)}, release.EventPaused, "<!channel> &\n*now*"))
	assert.JSONEq(t, `{"mrkdwn": false, "unfurl_links": false, "text": "⚠️ checkout v2: &lt;!channel&gt; &amp; *now*\n`+
		`Next: sluice resume checkout, or sluice abort checkout\nhttps://sluice.example.com/ui/releases/r1"}`, string((<-inbox).body))
}

func TestFailuresAreSortedAndKeepSlacksURLSecret(t *testing.T) {
	for status, retries := range map[int]bool{500: true, 429: true, 401: true, 404: false, 302: false, 0: true} {
		server, _ := receiver(t, status)
		if status == 0 {
			server.Close()
		}
		err := deliver(t, config.Notifier{Slack: variable(t, server.URL+"/planted")}, release.EventEnded, "text")
		require.Error(t, err)
		assert.Equal(t, retries, outbox.Retries(err), status)
		assert.NotContains(t, err.Error(), "planted")
	}
}
