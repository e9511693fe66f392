package fleet

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
)

// script holds a gateway's reply to each call, such as "GET /services/shop". An *api.Error is sent as a refusal,
// a function is asked for the reply, and any other call succeeds.
type script map[string]any

var down = &api.Error{Status: http.StatusServiceUnavailable, Message: "down"}

func refusal(code api.Code) *api.Error {
	return &api.Error{Status: http.StatusConflict, Code: code, Message: string(code)}
}

// scripted makes a fleet with one gateway for each script. writes lists the calls other than GET, in order.
func scripted(t *testing.T, scripts ...script) (f *Fleet, writes func() []string) {
	var mu sync.Mutex
	var written []string
	f = &Fleet{}
	for _, replies := range scripts {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			call := r.Method + " " + strings.TrimPrefix(r.URL.Path, api.Prefix)
			if r.Method != http.MethodGet {
				mu.Lock()
				written = append(written, call)
				mu.Unlock()
			}
			reply := replies[call]
			if answer, ok := reply.(func(*http.Request) any); ok {
				reply = answer(r)
			}
			if refused, ok := reply.(*api.Error); ok {
				w.WriteHeader(refused.Status)
			}
			_ = json.NewEncoder(w).Encode(reply)
		}))
		t.Cleanup(server.Close)
		token := func() (string, error) { return "token", nil }
		f.gateways = append(f.gateways, &api.Client{URL: server.URL, Token: token, HTTP: server.Client()})
	}
	return f, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return written
	}
}

func TestRegisterWritesOnlyWhatDiffers(t *testing.T) {
	const put, remove = "PUT /services/shop/instances/", "DELETE /services/shop/instances/"
	wanted := api.Instance{Version: "v1", URL: "http://10.0.0.2:80", Incarnation: "1"}
	moved := api.Instance{Version: "v1", URL: "http://10.0.0.3:80", Incarnation: "1"}
	named := api.Instance{Version: "v1", URL: "http://stopped:80", Incarnation: "1"}
	type held = []api.InstanceStatus
	current := api.InstanceStatus{ID: "web", Instance: wanted}
	for name, c := range map[string]struct {
		held   held
		writes []string
	}{
		"in line":                         {held{current}, nil},
		"missing":                         {nil, []string{put + "web"}},
		"moved":                           {held{{ID: "web", Instance: moved}}, []string{put + "web"}},
		"unconfirmed":                     {held{{ID: "web", Instance: wanted, Unconfirmed: true}}, []string{put + "web"}},
		"heir to an address":              {held{{ID: "old", Instance: wanted}}, []string{remove + "old", put + "web"}},
		"registered by itself":            {held{current, {ID: "guest"}}, nil},
		"on a host that is away":          {held{current, {ID: "unseen", Instance: moved}}, nil},
		"stopped, and reached by name":    {held{current, {ID: "stopped", Instance: named}}, nil},
		"stopped, and followed":           {held{current, {ID: "stopped", Instance: moved, Followed: true}}, nil},
		"stopped, and reached by address": {held{current, {ID: "stopped", Instance: moved}}, []string{remove + "stopped"}},
	} {
		f, writes := scripted(t, script{"GET /services/shop": api.ServiceStatus{Instances: c.held}})
		assert.NoError(t, f.Register(t.Context(), Registration{
			Name: "shop", Instances: map[string]api.Instance{"web": wanted}, Stopped: []string{"stopped"},
			Unseen: func(id string) bool { return id == "unseen" },
		}), name)
		assert.Equal(t, c.writes, writes(), name)
	}
}

func TestASplitIsReadBack(t *testing.T) {
	for name, c := range map[string]struct {
		weight  api.EffectiveWeight
		problem string
	}{
		"as set":              {api.EffectiveWeight{Version: "v2", Assigned: 10, Source: api.VersionOverride}, ""},
		"not taken":           {api.EffectiveWeight{Version: "v2", Assigned: 100, Source: api.Advertised}, "weight 100, not 10"},
		"overridden":          {api.EffectiveWeight{Version: "v1", Assigned: 5, Source: api.InstanceOverride}, "Remove that override"},
		"taken out by hand":   {api.EffectiveWeight{Version: "v1", Source: api.InstanceOverride}, ""},
		"of no arm's version": {api.EffectiveWeight{Version: "v0", Assigned: 100, Source: api.Advertised}, ""},
	} {
		f, writes := scripted(t, script{
			"GET /routing/weights": api.Weights{MaxWeight: 1000, EffectiveWeights: []api.EffectiveWeight{c.weight}},
		})
		guard := api.Guard{Baseline: "v1", Canary: "v2"}
		err := f.SetSplit(t.Context(), Split{Service: "shop", Guard: guard, Percent: 10, Baselines: 1, Canaries: 1})
		if c.problem == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.problem, name)
		}
		assert.Equal(t, []string{"PUT /services/shop/guard", "POST /routing/weights"}, writes(), "the guard is armed first")
	}
}

func TestATripOnOneGatewayOverridesACommitOnAnother(t *testing.T) {
	const trip = "POST /services/shop/guard/trip"
	tripped := api.GuardStatus{State: api.Tripped}
	watching, away := script{trip: tripped}, script{trip: down}
	committed := script{trip: func(r *http.Request) any {
		var asked api.Trip
		if json.NewDecoder(r.Body).Decode(&asked) == nil && asked.Force {
			return tripped
		}
		return refusal(api.CodeCommitted)
	}}
	for name, c := range map[string]struct {
		gateways []script
		state    api.GuardState
		fails    bool
	}{
		"all watching":  {[]script{watching, watching}, api.Tripped, false},
		"one committed": {[]script{watching, committed}, api.Tripped, false},
		"all committed": {[]script{committed, committed}, "", true},
		"one away":      {[]script{away, watching}, api.Tripped, true},
	} {
		f, _ := scripted(t, c.gateways...)
		status, err := f.Trip(t.Context(), "shop", api.Trip{})
		assert.Equal(t, c.state, status.State, name)
		assert.Equal(t, c.fails, err != nil, name)
	}
}

func TestATripEndsTheWatchOnEveryGateway(t *testing.T) {
	const read = "GET /services/shop/guard"
	f, _ := scripted(t, script{read: api.GuardStatus{State: api.Tripped}}, script{read: func(r *http.Request) any {
		<-r.Context().Done()
		return down
	}})
	began := time.Now()
	statuses, _ := f.Watch(t.Context(), "shop", 1, time.Minute, time.Second) // the other's renewal may be cut short
	require.NotEmpty(t, statuses)
	assert.Equal(t, api.Tripped, statuses[0].State)
	assert.Less(t, time.Since(began), time.Minute)
}

func TestFiguresAddUpOverTheGatewaysThatAnswer(t *testing.T) {
	const service, routes = "GET /services/shop", "GET /services/shop/routes"
	route := func(name string, requests, failed int64) api.Route {
		return api.Route{Name: name, Requests: requests, RouteTraffic: api.RouteTraffic{Canary: gate.Counts{Bad: failed, Total: requests}}}
	}
	f, _ := scripted(t,
		script{service: api.ServiceStatus{Rate: 30}, routes: []api.Route{route("GET /", 8, 0), route("GET /cart", 5, 1)}},
		script{service: api.ServiceStatus{Rate: 10, ErrorRate: 0.4}, routes: []api.Route{route("GET /cart", 6, 2)}},
		script{service: down, routes: down})

	rate, errorRate, err := f.Traffic(t.Context(), "shop")
	assert.Error(t, err)
	assert.InDelta(t, 40, rate, 1e-9)
	assert.InDelta(t, 0.1, errorRate, 1e-9)

	summed, err := f.Routes(t.Context(), "shop")
	assert.Error(t, err)
	assert.Equal(t, []api.Route{route("GET /cart", 11, 3), route("GET /", 8, 0)}, summed)
}

func TestALogIsWithheldUnlessEveryGatewayHasMaskedIt(t *testing.T) {
	const mask = "POST /services/shop/mask"
	f, _ := scripted(t, script{mask: api.Text{Text: "masked"}}, script{mask: down})
	assert.Equal(t, "log", f.Mask(t.Context(), "shop", api.Service{}, "log"))
	assert.Contains(t, f.Mask(t.Context(), "shop", api.Service{Replay: &api.Replay{}}, "log"), "withheld")
}
