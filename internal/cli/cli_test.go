package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

const hostile = "| <b>x</b>\n::error::\x1b[2J"

func sluice(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errOut bytes.Buffer
	code = Run(t.Context(), args, &out, &errOut)
	return code, out.String(), errOut.String()
}

// serve points the command at a handler over TLS, and at nothing else on this host.
func serve(t *testing.T, handler http.HandlerFunc) {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	dir := t.TempDir()
	ca := filepath.Join(dir, "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	for name, value := range map[string]string{
		"SLUICE_URL": server.URL, "SLUICE_TOKEN": "token", "SLUICE_CA_FILE": ca, "SLUICE_DATA_DIR": dir, "GITHUB_ACTIONS": "",
	} {
		t.Setenv(name, value)
	}
}

func answer[Reply any](w http.ResponseWriter, reply Reply) { _ = json.NewEncoder(w).Encode(reply) }

func record(phase release.Phase, outcome release.Outcome, events ...release.Event) api.Release {
	return api.Release{URL: "https://sluice.example.com/ui/releases/r1", Events: events, Release: release.Release{
		ID:     "r1",
		Status: release.Status{Service: "checkout", Phase: phase, Outcome: outcome, Reason: hostile, Canary: release.Version{Name: "v2"}},
		Progress: release.Progress{Canary: gate.Traffic{Requests: 212, Errors: 9}, Gates: []gate.Report{
			{Name: "errors", Verdict: gate.Fail, Canary: gate.Counts{Bad: 9, Total: 212}, Detail: hostile},
		}},
	}}
}

func TestReleaseExitsWithItsOutcomesCode(t *testing.T) {
	for outcome, want := range map[release.Outcome]int{
		release.Promoted: 0, release.Unchanged: 0, release.RolledBack: 3, release.Refused: 4, release.Inconclusive: 5, release.Failed: 1, release.Cancelled: 1,
	} {
		serve(t, func(w http.ResponseWriter, _ *http.Request) { answer(w, record(release.Ended, outcome)) })
		code, stdout, _ := sluice(t, "release", "checkout", "shop/checkout:v2", "--json")
		assert.Equal(t, want, code, outcome)
		var printed api.Release
		require.NoError(t, json.Unmarshal([]byte(stdout), &printed))
		assert.Equal(t, outcome, printed.Outcome)
	}
}

func TestReleaseRidesOutARestartAndPrintsEachEventOnce(t *testing.T) {
	var calls atomic.Int64
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch calls.Add(1) {
		case 1:
			answer(w, record(release.Queued, "", release.Event{Seq: 1, Message: "first"}))
		case 2, 3:
			panic(http.ErrAbortHandler)
		case 4:
			w.WriteHeader(http.StatusBadGateway)
		default:
			assert.Equal(t, "/api/v1/releases/r1", r.URL.Path)
			assert.Equal(t, "1", r.FormValue("after"))
			answer(w, record(release.Ended, release.RolledBack, release.Event{Seq: 2, Message: hostile}))
		}
	})
	code, stdout, _ := sluice(t, "release", "checkout", "shop/checkout:v2")
	assert.Equal(t, 3, code)
	assert.Equal(t, 1, strings.Count(stdout, "first"))
	assert.Equal(t, 1, strings.Count(stdout, "Lost touch"))
	assert.Equal(t, 6, strings.Count(stdout, "\n"), stdout)
	assert.NotContains(t, stdout, "\x1b")
}

func TestMistakesOnTheCommandLineExit2AndCallNobody(t *testing.T) {
	serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("called %s", r.URL) })
	for _, args := range [][]string{
		{"relaese"}, {"release"}, {"release", "checkout"}, {"release", "checkout", ""}, {"release", "checkout", "a", "--nope"},
		{"release", "checkout", "-e", "NAME"}, {"release", "checkout", "a", "--if-busy", "later"}, {"release", "checkout", "a", "--detach", "--dry-run"},
		{"weight", "checkout", "101"}, {"weight", "checkout", "NaN"}, {"abort"}, {"review", "--since", "30"}, {"status", "--html", "--json"},
		{"status", "--url", "localhost:8090"},
	} {
		code, _, stderr := sluice(t, args...)
		assert.Equal(t, exitUsage, code, args)
		assert.Contains(t, stderr, "--help", args)
	}
}

func TestTheHostsOwnTokenGoesOnlyToItsOwnServer(t *testing.T) {
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer own", r.Header.Get("Authorization"))
		answer(w, []api.Service{{Name: "checkout"}})
	})
	dir, url := os.Getenv("SLUICE_DATA_DIR"), os.Getenv("SLUICE_URL")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "sluiced.url"), []byte(url), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "sluiced.token"), []byte("own\n"), 0o600))
	t.Setenv("SLUICE_URL", "")
	t.Setenv("SLUICE_TOKEN", "")
	code, stdout, _ := sluice(t, "status")
	assert.Zero(t, code)
	assert.Contains(t, stdout, "checkout")
	code, _, stderr := sluice(t, "status", "--url", url+"/other")
	assert.Equal(t, exitFailure, code)
	assert.Contains(t, stderr, "set SLUICE_TOKEN")
}

func TestASignalThatArrivedTooLateFails(t *testing.T) {
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			answer(w, api.Signalled{Release: "r1"})
			return
		}
		answer(w, record(release.Promoting, "", release.Event{Seq: 9, Kind: release.EventIgnored, Message: "pause was ignored"}))
	})
	code, _, stderr := sluice(t, "pause", "checkout")
	assert.Equal(t, exitFailure, code)
	assert.Contains(t, stderr, "pause was ignored")
}

func TestUnderActionsReleaseFindsTheCommitAndWritesASummary(t *testing.T) {
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		var req release.Request
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&req))
		assert.Equal(t, release.Request{Service: "checkout", Env: map[string]string{"A": "b,c=d"}, Repository: "shop/checkout", Ref: "abc123", Actor: "bot"}, req)
		answer(w, record(release.Ended, release.RolledBack))
	})
	summary, outputs := filepath.Join(t.TempDir(), "summary"), filepath.Join(t.TempDir(), "outputs")
	for name, value := range map[string]string{
		"ACTIONS": "true", "REPOSITORY": "shop/checkout", "SHA": "abc123", "ACTOR": "bot", "STEP_SUMMARY": summary, "OUTPUT": outputs,
	} {
		t.Setenv("GITHUB_"+name, value)
	}
	code, _, _ := sluice(t, "release", "checkout", "--env", "A=b,c=d")
	assert.Equal(t, 3, code)
	written, err := os.ReadFile(summary)
	require.NoError(t, err)
	assert.Contains(t, string(written), `| errors | fail | 9/212 | 0/0 | \| \<b\>x\</b\> \:\:error\:\:\\x1b\[2J |`)
	written, err = os.ReadFile(outputs)
	require.NoError(t, err)
	assert.Equal(t, "release=r1\noutcome=rolled-back\nversion=v2\nurl=https://sluice.example.com/ui/releases/r1\n", string(written))
}

func TestTheLivePanelFitsTheWindowAndErasesItself(t *testing.T) {
	var screen bytes.Buffer
	v := newView(&screen)
	v.size = func() (int, int) { return 30, 6 }
	v.show(record(release.Baking, ""), nil)
	lines := strings.Split(strings.TrimSuffix(screen.String(), "\n"), "\n")
	assert.Len(t, lines, 5)
	for _, line := range lines {
		assert.Less(t, ansi.StringWidth(line), 30)
	}
	screen.Reset()
	v.clear()
	assert.Equal(t, "\r\x1b[5A\x1b[J", screen.String())
}

func TestOnlyTheTableOfBlocksIsCutShortAndItSaysSo(t *testing.T) {
	stored := blockRows
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		limit, err := strconv.Atoi(r.FormValue("limit"))
		assert.NoError(t, err)
		answer(w, slices.Repeat([]release.Block{{Service: "checkout"}}, min(stored, cmp.Or(limit, stored))))
	})
	listed := func(args ...string) (int, string) {
		_, stdout, stderr := sluice(t, append([]string{"blocked"}, args...)...)
		return strings.Count(stdout, "checkout"), stderr
	}
	rows, notice := listed()
	assert.Equal(t, stored, rows)
	assert.Empty(t, notice)

	stored += 50
	rows, notice = listed()
	assert.Equal(t, blockRows, rows)
	assert.Contains(t, notice, "--all")
	for _, flag := range []string{"--all", "--json"} {
		rows, notice = listed(flag)
		assert.Equal(t, stored, rows)
		assert.Empty(t, notice)
	}
}
