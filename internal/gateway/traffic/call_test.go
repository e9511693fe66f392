package traffic

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/routing"
	"sluice/internal/gateway/series"
)

func TestChoosingAndRecordingASuccessAllocateNothing(t *testing.T) {
	gd, err := guard.New(time.Now(), api.Guard{Release: "r1", Baseline: "v1", Canary: "v2"})
	require.NoError(t, err)
	router := &Router{}
	shop := router.NewService("shop")
	router.Directory.Move(shop, nil, []routing.Address{{Listener: "public", Host: "*.example.com", Prefix: "/api"}})
	v := &View{Spec: api.Service{Affinity: api.Affinity{Header: "X-User"}}, Guard: gd, State: api.Watching}
	var instances []routing.Instance
	for arm, version := range []string{guard.Baseline: "v1", guard.Canary: "v2"} {
		instances = append(instances, routing.Instance{Version: version, Weight: 1})
		v.Targets = append(v.Targets, &Target{
			Arm: guard.Arm(arm), Judged: true, Instance: &series.Instance{}, Version: shop.Versions.Of(series.Key{Version: version}, gate.Config{}),
		})
	}
	v.Open = routing.Compile(routing.Policy{Baseline: "v1", Canary: "v2"}, instances)
	v.Preview, v.PreviewSecret = v.Open, "sesame"
	shop.Publish(v, "secret")

	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{outcomeHeader: {"ok"}}}
	for name, value := range map[string]string{
		"X-User": "someone", "Cookie": "a=b; sluice_shop=" + v.affinity.Cookie(routing.NewClient()), "Accept": "application/vnd.stellaops.v1+json",
		// The others each keep to one arm, which chance picks. Only this one is sure to reach both.
		"User-Agent": "curl",
	} {
		c := &call{r: httptest.NewRequest(http.MethodGet, "http://shop.example.com/api/x", nil), began: time.Now()}
		c.r.Header.Set(name, value)
		assert.Zero(t, testing.AllocsPerRun(1000, func() {
			c.service, _ = router.Directory.Find("public", c.r.Host, c.r.URL.Path)
			c.wishes = c.service.View().wishes(c.r)
			c.begin(c.acquire(func(v *View) choice { return v.choose(c.wishes) }))
			c.FirstByte(false)
			c.end(resp, nil)
		}), name)
	}
	assert.Positive(t, gd.Status(time.Now()).CanaryTraffic.Requests, "the guard was at work")
}
