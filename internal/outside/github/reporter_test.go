package github_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/config"
	"sluice/internal/gate"
	"sluice/internal/ledger"
	"sluice/internal/ledger/outbox"
	"sluice/internal/outside/github"
	"sluice/internal/release"
	"sluice/internal/secret"
	"sluice/test/githubstub"
)

type world struct {
	t      *testing.T
	stub   *githubstub.Server
	cfg    *config.Config
	ledger *ledger.Ledger
}

func secretFile(t *testing.T, value string) secret.Ref {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(value), 0o600))
	return secret.Ref{File: path}
}

func newWorld(t *testing.T) world {
	t.Parallel()
	l, err := ledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	l.SetSinks(github.Sink)
	stub := githubstub.New(t)
	service := config.Service{Reporting: config.ServiceReporting{GitHub: config.Deployment{
		Repository: githubstub.Repository, Environment: "staging", EnvironmentURL: "https://shop.example.com",
	}}}
	return world{t, stub, &config.Config{
		API:       config.API{URL: "https://sluice.example.com"},
		Reporting: config.Reporting{GitHub: config.GitHub{URL: stub.URL, Token: secretFile(t, githubstub.Token)}},
		Services:  map[string]config.Service{"checkout": service, "cart": service},
	}, l}
}

// release records a whole release of a version, with one step.
func (w world) release(req release.Request, version string, outcome release.Outcome, reason string) release.Release {
	ctx := w.t.Context()
	if req.Service == "" {
		req.Service = "checkout"
	}
	r, err := w.ledger.Open(ctx, "workflow", rand.Text(), req)
	require.NoError(w.t, err)
	r.Canary = release.Version{Name: version, ImageID: "sha256:" + version}
	require.NoError(w.t, w.ledger.Resolve(ctx, r.ID, r.Status))
	for _, kind := range []release.EventKind{release.EventNote, release.EventTraffic} {
		require.NoError(w.t, w.ledger.Record(ctx, r, ledger.Entry{Once: string(kind), Event: release.Event{Kind: kind, Message: "10% of traffic"}}))
	}
	if outcome == release.Promoted {
		require.NoError(w.t, w.ledger.Promote(ctx, r))
	}
	_, err = w.ledger.SaveProgress(ctx, r.ID, 1, release.Progress{Gates: []gate.Report{{
		Name: "errors", Action: gate.Rollback, Verdict: gate.Fail, Canary: gate.Counts{Bad: 9, Total: 212}, Baseline: gate.Counts{Bad: 8, Total: 1904},
	}}}, []byte("{}"))
	require.NoError(w.t, err)
	require.NoError(w.t, w.ledger.End(ctx, r, outcome, reason, ""))
	return r
}

// deliver empties the outbox with as many replicas, and returns what GitHub then holds.
func (w world) deliver(replicas int) []githubstub.Deployment {
	ctx, stop := context.WithCancel(w.t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	for range replicas {
		reporter, err := github.New(w.cfg, w.ledger)
		require.NoError(w.t, err)
		wg.Go(func() { outbox.Run(ctx, w.ledger, map[string]outbox.Sink{github.Sink: reporter}) })
	}
	require.Eventually(w.t, func() bool {
		waiting, err := w.ledger.Backlog(ctx, github.Sink)
		return err == nil && waiting == 0
	}, time.Minute, 10*time.Millisecond)
	return w.stub.Deployments()
}

var (
	onMain   = release.Request{Ref: "main"}
	promoted = []string{"queued", "in_progress", "success"}
)

func TestEachOutcomeEndsOnItsState(t *testing.T) {
	w := newWorld(t)
	outcomes := []release.Outcome{release.Unchanged, release.Promoted, release.RolledBack, release.Refused, release.Inconclusive, release.Failed, release.Cancelled}
	var ids []string
	for _, outcome := range outcomes {
		ids = append(ids, w.release(onMain, "v2", outcome, "💥\n"+strings.Repeat("é", 500)).ID)
	}
	deployments := w.deliver(3)
	require.Len(t, deployments, len(outcomes))
	for i, last := range []string{"success", "success", "failure", "failure", "error", "error", "error"} {
		assert.Equal(t, []string{"queued", "in_progress", last}, deployments[i].States())
		for _, status := range deployments[i].Statuses {
			assert.Equal(t, "https://sluice.example.com/ui/releases/"+ids[i], status.LogURL)
			assert.Equal(t, "https://shop.example.com", status.EnvironmentURL)
		}
	}
	assert.Equal(t, "rolled-back: errors fired (canary 9/212, baseline 8/1904)", deployments[2].Statuses[2].Description)
}

func TestOnlyTheReplacedVersionTurnsInactiveAndARollbackRevivesIt(t *testing.T) {
	w := newWorld(t)
	w.release(release.Request{Service: "cart", Ref: "main"}, "v1", release.Promoted, "")
	w.deliver(1)
	w.release(onMain, "v1", release.Promoted, "")
	w.release(onMain, "v2", release.Promoted, "")
	w.release(release.Request{Rollback: true}, "v1", release.Promoted, "")
	w.release(release.Request{}, "v3", release.Promoted, "")
	deployments := w.deliver(1)
	require.Len(t, deployments, 3)
	assert.Equal(t, promoted, deployments[0].States())
	assert.Equal(t, append(promoted, "inactive", "success", "inactive"), deployments[1].States())
	assert.Equal(t, append(promoted, "inactive"), deployments[2].States())
}

func TestAnUnchangedReleaseTakesOverAsTheActiveDeployment(t *testing.T) {
	w := newWorld(t)
	w.release(onMain, "v1", release.Promoted, "")
	w.release(release.Request{}, "v1", release.Unchanged, "")
	w.release(onMain, "v1", release.Unchanged, "")
	w.release(onMain, "v2", release.Promoted, "")
	deployments := w.deliver(1)
	require.Len(t, deployments, 3)
	assert.Equal(t, append(promoted, "inactive"), deployments[0].States())
	assert.Equal(t, append(promoted, "inactive"), deployments[1].States())
	assert.Equal(t, promoted, deployments[2].States())
}

func TestLostRepliesDuplicateNothing(t *testing.T) {
	w := newWorld(t)
	w.stub.DropReplies(4)
	w.release(onMain, "v2", release.Promoted, "")
	deployments := w.deliver(2)
	require.Len(t, deployments, 1)
	assert.Equal(t, promoted, deployments[0].States())
}

func TestARetryFindsItsDeploymentOnALaterPage(t *testing.T) {
	w := newWorld(t)
	r := w.release(onMain, "v2", release.Promoted, "")
	_, err := w.ledger.Claim(t.Context(), github.Sink, 0) // by a replica that then crashed
	require.NoError(t, err)
	like := githubstub.Deployment{Ref: "main", Task: "deploy:checkout", Environment: "staging", Payload: fmt.Appendf(nil, `{"sluice_release":%q}`, r.ID)}
	for range 150 {
		w.stub.Add(like)
		like.Payload = []byte(`"another"`)
	}
	deployments := w.deliver(1)
	assert.Len(t, deployments, 150)
	assert.Equal(t, promoted, deployments[0].States())
}

func TestRateLimitsAreObeyed(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusTooManyRequests} {
		for _, secondary := range []bool{false, true} {
			t.Run(fmt.Sprint(status, secondary), func(t *testing.T) {
				w := newWorld(t)
				w.stub.RateLimit(githubstub.Limit{Status: status, Secondary: secondary, For: time.Second})
				w.release(onMain, "v2", release.Promoted, "")
				w.release(release.Request{Service: "cart", Ref: "main"}, "v2", release.Promoted, "")
				deployments := w.deliver(1)
				require.Len(t, deployments, 2)
				assert.Equal(t, promoted, deployments[0].States())
				assert.Equal(t, promoted, deployments[1].States())
			})
		}
	}
}

func TestAnUnknownRefIsReportedAndHoldsNothingUp(t *testing.T) {
	w := newWorld(t)
	bad := w.release(release.Request{Ref: githubstub.UnknownRef}, "v2", release.Promoted, "")
	own := w.stub.Add(githubstub.Deployment{Ref: "main"})
	w.release(release.Request{DeploymentID: own, Repository: "other/repository"}, "v3", release.Promoted, "")
	deployments := w.deliver(1)
	require.Len(t, deployments, 1)
	assert.Equal(t, promoted, deployments[0].States())
	warnings, err := w.ledger.Events(t.Context(), bad.ID, 4)
	require.NoError(t, err)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0].Message, "No ref found")
}

func TestAnAppSignsIn(t *testing.T) {
	w := newWorld(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	w.stub.InstallApp(&key.PublicKey)
	w.cfg.Reporting.GitHub = config.GitHub{URL: w.stub.URL, App: config.GitHubApp{
		ID: githubstub.AppID, InstallationID: githubstub.InstallationID,
		PrivateKey: secretFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))),
	}}
	w.release(onMain, "v2", release.Promoted, "")
	assert.Equal(t, promoted, w.deliver(1)[0].States())
}
