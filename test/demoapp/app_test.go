package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFaultsCanBeSetAndChanged(t *testing.T) {
	env := map[string]string{"APP_VERSION": "v2", "PROMPT_VERSION": "v7", "BAD_PROMPT": "v7"}
	a, err := newApp(func(name string) (string, bool) { return env[name], true })
	require.NoError(t, err)
	routes := a.routes()
	do := func(method, target string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		routes.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), method, target, nil))
		return w
	}

	assert.Contains(t, do("GET", "/metrics").Body.String(), `llm_requests_total{outcome="render_error",prompt_version="v7",variant="canary"} 0`)
	assert.Equal(t, "v2\n", do("POST", "/anything").Body.String())
	stream := do("GET", "/stream").Result()
	require.NoError(t, stream.Body.Close())
	assert.Equal(t, "render_error", stream.Trailer.Get(outcomeHeader))

	assert.Equal(t, http.StatusBadRequest, do("POST", "/control?ERROR_STATUS=404&ERROR_RATE=2").Code)
	assert.Equal(t, http.StatusOK, do("POST", "/control?ERROR_RATE=1").Code)
	assert.Equal(t, http.StatusInternalServerError, do("GET", "/").Code)
	assert.Equal(t, http.StatusOK, do("GET", "/healthz").Code)
}
