package hook

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice/internal/config"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

func verdict(err error) string {
	if _, rejected := errors.AsType[*Rejection](err); rejected {
		return "rejects"
	}
	if err != nil {
		return "no verdict"
	}
	return "passes"
}

func TestWhatAStatusSaysOfTheCanary(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(status)
	}))
	defer server.Close()
	subject := Subject{URLs: []string{server.URL}, Preview: "preview-secret"}
	for path, want := range map[string]struct{ ofPath, ofURL string }{
		"/204": {"passes", "passes"},
		"/302": {"passes", "no verdict"},
		"/401": {"rejects", "no verdict"},
		"/404": {"rejects", "no verdict"},
		"/422": {"rejects", "rejects"},
		"/500": {"rejects", "rejects"},
		"/503": {"rejects", "no verdict"},
	} {
		assert.Equal(t, want.ofPath, verdict(Run(t.Context(), config.Hook{Path: path}, subject)), "path %s", path)
		assert.Equal(t, want.ofURL, verdict(Run(t.Context(), config.Hook{URL: server.URL + path}, subject)), "url %s", path)
	}
}

func TestWhatACommandSaysOfTheCanary(t *testing.T) {
	t.Setenv("SLUICE_ADMIN_TOKEN", "secret")
	subject := Subject{Point: release.Smoke, Canary: "v2", URLs: []string{"http://canary"}, Preview: "preview-secret"}
	shell := func(script string) config.Hook { return config.Hook{Command: []string{"sh", "-c", script}} }
	for name, c := range map[string]struct {
		hook          config.Hook
		verdict, text string
	}{
		"is told the release":   {shell(`test "$SLUICE_HOOK $SLUICE_CANARY $SLUICE_CANARY_URL" = "smoke v2 http://canary"`), "passes", ""},
		"sees no token":         {shell(`test -z "$SLUICE_ADMIN_TOKEN"`), "passes", ""},
		"fails":                 {shell(`echo "sent $SLUICE_PREVIEW"; exit 3`), "rejects", "exit status 3: sent [preview]"},
		"is quoted by its tail": {shell(`printf '%9000s' last; exit 1`), "rejects", "exit status 1: last"},
		"is not installed":      {config.Hook{Command: []string{"/no/such/program"}}, "no verdict", ""},
		"runs out of time": {
			config.Hook{Command: []string{"sleep", "60"}, Timeout: timespan.Duration(50 * time.Millisecond)},
			"rejects", "it did not finish in 50ms",
		},
	} {
		err := Run(t.Context(), c.hook, subject)
		assert.Equal(t, c.verdict, verdict(err), name)
		if c.text != "" {
			assert.EqualError(t, err, c.text, name)
		}
	}
}
