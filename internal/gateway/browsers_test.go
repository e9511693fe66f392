package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
)

const (
	oldScript, newScript = "/static/app.3f9c01ab.js", "/static/app.77d0e4c2.js"
	forGood              = "public, max-age=31536000, immutable"
)

// site serves a page that uses one script, and the listed files. A single-page site answers any other path with its page.
func site(id, uses string, singlePage bool, files ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case slices.Contains(files, r.URL.Path):
			w.Header().Set("Content-Type", "text/javascript")
			w.Header().Set("Cache-Control", forGood)
			_, _ = io.WriteString(w, "script of "+id)
		case r.URL.Path == "/" || singlePage:
			w.Header().Set("Content-Type", "text/html")
			if caching := r.Header.Get("Wanted-Caching"); caching != "" {
				w.Header().Set("Cache-Control", caching)
			}
			_, _ = fmt.Fprintf(w, "%s <script src=%q>", id, uses)
		default:
			http.NotFound(w, r)
		}
	}
}

// tab is a browser with the gateway's cookie.
type tab struct {
	*rig
	cookie string
}

func (b *tab) request(path string, headers ...string) answer {
	b.Helper()
	a := b.send(http.MethodGet, b.url+path, "", append(headers, "Sec-Fetch-Site", "same-origin", "Cookie", b.cookie)...)
	if cookie, err := http.ParseSetCookie(a.header.Get("Set-Cookie")); err == nil {
		b.cookie = cookie.Name + "=" + cookie.Value
	}
	return a
}

// visit loads the page, and returns the id of the instance that served it.
func (b *tab) visit() string {
	id, _, _ := strings.Cut(b.request("/", "Sec-Fetch-Mode", "navigate").body, " ")
	return id
}

func (b *tab) script(path string) answer {
	return b.request(path, "Sec-Fetch-Mode", "no-cors", "Sec-Fetch-Dest", "script")
}

func (r *rig) tabOn(id string) *tab {
	b := &tab{rig: r}
	r.await("a browser lands on "+id, func() bool {
		b.cookie = ""
		return b.visit() == id
	})
	return b
}

func (r *rig) releaseSite(singlePage bool, canaryFiles ...string) {
	r.arm(api.Guard{})
	r.split(50, 50)
	r.add("old", "v1", site("old", oldScript, singlePage, oldScript))
	r.add("new", "v2", site("new", newScript, singlePage, canaryFiles...))
}

func (r *rig) report(name string) gate.Report {
	r.settle()
	reports := r.guard().Gates
	return reports[slices.IndexFunc(reports, func(report gate.Report) bool { return report.Name == name })]
}

func TestBrowsersKeepToOneInstanceAndOtherClientsDoNot(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.add("old", "v1", site("old", "", false))
	r.add("older", "v1", site("older", "", false))
	before := &tab{rig: r}
	before.visit()
	assert.Empty(t, before.cookie, "there is no release")

	r.arm(api.Guard{})
	r.split(45, 10)
	r.add("new", "v2", site("new", "", false))
	tabs := map[*tab]string{}
	for range 20 {
		for _, id := range []string{"old", "older", "new"} {
			tabs[r.tabOn(id)] = id
		}
	}
	r.split(30, 40)
	for b, id := range tabs {
		now := b.visit()
		assert.Contains(t, []string{id, "new"}, now, "a rising share moves a browser only to the canary")
		assert.Equal(t, now, b.visit())
	}
	assert.Len(t, r.tally(100), 3)
	assert.Empty(t, r.get().header["Set-Cookie"])

	r.ok(r.admin.PutService(r.ctx, "shop", api.Service{Hosts: []string{"*"}, Affinity: api.Affinity{Cookie: new(false)}}))
	assert.Empty(t, r.get("Sec-Fetch-Mode", "navigate").header["Set-Cookie"])
}

func TestNoCookieGoesOnAResponseThatASharedCacheMayKeep(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{Affinity: api.Affinity{Cookie: new(true)}})
	r.releaseSite(false, newScript)
	for sent, want := range map[string]string{
		"":                                   "private",
		"no-cache":                           "no-cache, private",
		"public, max-age=0, must-revalidate": "max-age=0, must-revalidate, private",
		"private, max-age=60":                "private, max-age=60",
		"no-store":                           "no-store",
		"public":                             "",
		"Max-Age=60":                         "",
		"max-age=0, s-maxage=60":             "",
		`private="X-Id", max-age=60`:         "",
	} {
		a := r.get("Accept", "text/html", "Wanted-Caching", sent)
		if want == "" {
			assert.Empty(t, a.header["Set-Cookie"], sent)
			assert.Equal(t, sent, a.header.Get("Cache-Control"))
			continue
		}
		assert.NotEmpty(t, a.header["Set-Cookie"], sent)
		assert.Equal(t, want, a.header.Get("Cache-Control"))
	}
}

func TestAFileThatOneVersionLacksComesFromTheOther(t *testing.T) {
	t.Parallel()
	for _, singlePage := range []bool{false, true} {
		r := newRig(t, api.Service{})
		r.releaseSite(singlePage, newScript)
		onOld, onNew := r.tabOn("old"), r.tabOn("new")
		for range 20 {
			assert.Equal(t, "script of old", onNew.script(oldScript).body)
			assert.Equal(t, "script of new", onOld.script(newScript).body)
		}
		assert.Zero(t, r.report(gate.ClientErrors).Canary.Bad+r.report(gate.ClientErrors).Baseline.Bad)
		assert.NotContains(t, onNew.script("/static/nowhere.0a1b2c3d.js").body, "script of")
		onNew.visit()
		assert.Equal(t, gate.Pass, r.report(gate.MissingFiles).Verdict)

		r.split(0, 100)
		assert.Equal(t, "script of old", onOld.script(oldScript).body, "at 100%")
		_, err := r.admin.Commit(r.ctx, "shop", 0)
		r.ok(err)
		r.ok(r.admin.DeleteInstance(r.ctx, "shop", "old"))
		late := onOld.script(oldScript)
		assert.Equal(t, "script of old, text/javascript, "+forGood, late.body+", "+late.header.Get("Content-Type")+", "+late.header.Get("Cache-Control"))

		r.ok(r.admin.PutService(r.ctx, "shop", api.Service{Hosts: []string{"*"}, Blocked: []string{"v1"}}))
		assert.NotContains(t, onOld.script(oldScript).body, "script of", "a blocked version's files are gone")
	}
}

func TestAPublicPageFromTheCanaryStillReachesItsNewRoute(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.releaseSite(false, "/api/new")
	b := &tab{rig: r}
	b.request("/", "Sec-Fetch-Mode", "navigate", "Wanted-Caching", "public, max-age=60")
	require.Empty(t, b.cookie)
	for range 20 {
		assert.Equal(t, "script of new", (&tab{rig: r}).request("/api/new", "Sec-Fetch-Mode", "cors").body)
	}
}

func TestAStoppedCanarysFilesAreNotServed(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.releaseSite(false, newScript)
	b := r.tabOn("new")
	require.Equal(t, "script of new", b.script(newScript).body)
	r.trip()
	assert.Equal(t, http.StatusNotFound, b.script(newScript).status)
}

func TestACanaryThatHasLostAFileIsCaughtAndHarmsNobody(t *testing.T) {
	t.Parallel()
	for says, uses := range map[string]string{"its own page uses it": oldScript, "browsers ask for it after each of its pages": "/loader.js"} {
		r := newRig(t, api.Service{})
		r.arm(api.Guard{})
		r.split(50, 50)
		r.add("old", "v1", site("old", oldScript, false, oldScript))
		r.add("new", "v2", site("new", uses, false))
		b := r.tabOn("new")
		r.await("the gate fails", func() bool {
			b.visit()
			require.Equal(t, "script of old", b.script(oldScript).body)
			return r.report(gate.MissingFiles).Verdict == gate.Fail
		})
		assert.Equal(t, `the canary lacks "app.3f9c01ab.js", which the baseline has, and `+says, r.report(gate.MissingFiles).Detail)
		assert.Equal(t, api.Suspended, r.guard().State)
	}
}

func TestACanaryThatHasLostAllOfARoutesImagesIsCaught(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.arm(api.Guard{})
	r.split(50, 50)
	r.add("old", "v1", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "old") })
	r.add("new", "v2", site("new", "", false))
	b := r.tabOn("new")
	for i := range 40 {
		assert.Equal(t, "old", b.request(fmt.Sprintf("/photos/%08x.png", 0xabc000+i), "Sec-Fetch-Mode", "no-cors").body)
	}
	assert.Contains(t, r.report(gate.MissingFiles).Detail, "every other file of GET /photos/{file}.png")
}

func TestABrowserThatTheCanaryKeepsFailingGoesBackOnEveryGateway(t *testing.T) {
	t.Parallel()
	var gateways [2]*rig
	for i := range gateways {
		gateways[i] = newRig(t, api.Service{})
		_, canary := gateways[i].release(api.Guard{PreviewSecret: "shared", Gateways: 2}, 50, 50)
		gateways[i].tally(100)
		if i == 0 {
			b := gateways[0].tabOn("new")
			canary.status.Store(http.StatusInternalServerError)
			assert.Equal(t, []string{"new", "new", "old", "old"}, []string{b.visit(), b.visit(), b.visit(), b.visit()})
			defer func() {
				b.rig = gateways[1]
				assert.Equal(t, "old", b.visit())
			}()
		}
	}
}

func TestAControlHasOneCanarysShareOutOfTheBaselines(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.release(api.Guard{}, 90, 10)
	control := newApp(t, "control", nil)
	control.Start()
	r.register("control", api.Instance{Version: "v1", URL: control.URL, Control: true})
	assert.Equal(t, map[string]int{"old": 80, "new": 10, "control": 10}, r.weights())
	counts := r.tally(1000)
	assert.InDelta(t, 100, counts["control"], 45)
	assert.InDelta(t, 100, counts["new"], 45)
	r.settle()
	assert.EqualValues(t, counts["control"], r.guard().ControlTraffic.Requests)
	assert.EqualValues(t, counts["control"]+counts["old"], r.guard().BaselineTraffic.Requests)
	r.trip()
	assert.Equal(t, map[string]int{"old": 50}, r.tally(50))
}

func TestRoutesAreLearntFromSuccessesAndSurviveARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.add("old", "v1", func(w http.ResponseWriter, req *http.Request) {
		if !strings.HasPrefix(req.URL.Path, "/orders/") {
			http.NotFound(w, req)
		}
	})
	for i := range 5 {
		r.send(http.MethodGet, fmt.Sprintf("%s/orders/%d?token=sesame", r.url, i), "")
		r.send(http.MethodGet, r.url+"/wp-admin", "")
	}
	r.restart()
	routes, err := r.admin.Routes(r.ctx, "shop")
	r.ok(err)
	assert.Equal(t, []api.Route{{Name: "GET /orders/{id}", Requests: 5}}, routes)
}
