package hook

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/config"
	"sluice/internal/gateway/api"
)

func TestAPathHookSendsAHostThatTheAppAcceptsOrNamesTheKey(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "shop.example" {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer app.Close()
	run := func(routing api.Service) error {
		return Run(t.Context(), config.Hook{Path: "/"}, Subject{URLs: []string{app.URL}, Routing: routing})
	}
	assert.NoError(t, run(api.Service{Hosts: []string{"*.example", "shop.example"}}))
	assert.NoError(t, run(api.Service{Hosts: []string{"web.sluice"}, HealthHost: "shop.example"}))
	assert.ErrorContains(t, run(api.Service{Hosts: []string{"*"}}), "set health_host")
}
