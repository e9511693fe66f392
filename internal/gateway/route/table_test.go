package route

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func get(path string) Request { return Request{Method: "GET", Path: path} }

// serve does what the gateway does for a request that succeeds, and returns the name of its route.
func serve(t *Table, r Request) string {
	if found := t.Find(r); found != nil {
		found.Count()
		return found.Name
	}
	t.Learn(time.Time{}, r)
	return ""
}

func learnt(t *Table, r Request) string {
	serve(t, r)
	serve(t, r)
	return serve(t, r)
}

func TestASegmentsFormDecidesWhetherItIsNamed(t *testing.T) {
	for path, want := range map[string]string{
		"/":                          "/",
		"/orders/":                   "/orders/",
		"/api/v2/oauth2/getUserById": "/api/v2/oauth2/getUserById",
		"/orders/42/items/7":         "/orders/{id}/items/{id}",
		"/orders/42.json":            "/orders/{id}.json",
		"/d/2027-01-02":              "/d/{id}",
		"/o/ord_8Kd72Lq":             "/o/{id}",
		"/o/INV-2027-17":             "/o/{id}",
		"/o/123e4567-e89b-12d3-a456-426614174000": "/o/{id}",
		"/commit/3f9c01ab":                        "/commit/{id}",
		"/dl/xkqwzrtplmnbvcxz":                    "/dl/{id}",
		"/dl/QmFzZTY0VG9rZW4":                     "/dl/{id}",
		"/reset/swordfish":                        "/reset/{id}",
		"/reset/done":                             "/reset/done",
		"/to/ann@example.com":                     "/to/{id}",
		"/q/<script>":                             "/q/{id}",
		"/q/a b\n":                                "/q/{id}",
		"/static/app.3f9c01ab.js":                 "/static/{file}.js",
		"/каталог":                                "/каталог",
		"/a/b/c/d/e/f/g/h/i/j":                    "/a/b/c/d/e/f/g/h/{rest...}",
	} {
		assert.Equal(t, "GET "+want, learnt(&Table{}, get(path)), path)
	}
}

func TestAPathThatSucceededOnceIsNotNamed(t *testing.T) {
	var table Table
	serve(&table, get("/download/sesame"))
	assert.Nil(t, table.Find(get("/download/sesame")))
	assert.Empty(t, table.List())
}

func word(rng *rand.Rand) string {
	var b strings.Builder
	for range 4 {
		b.WriteByte("bdfgklmnprtv"[rng.IntN(12)])
		b.WriteByte("iou"[rng.IntN(3)])
	}
	return b.String()
}

func TestTooManyValuesMergeAndLeaveTheirNeighbours(t *testing.T) {
	var table Table
	rng := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		for _, path := range []string{
			"/" + word(rng) + "-" + word(rng) + "-" + word(rng), "/pricing", "/products/" + word(rng), "/products/search", "/by/" + word(rng) + "/feed",
		} {
			serve(&table, get(path))
		}
	}
	var names []string
	for _, known := range table.List() {
		names = append(names, known.Name)
	}
	assert.ElementsMatch(t, []string{"GET /{slug}", "GET /pricing", "GET /products/{name}", "GET /products/search", "GET /by/{name}/feed"}, names)

	var restored Table
	restored.Restore(table.List())
	assert.Equal(t, table.List(), restored.List())
	assert.Equal(t, "GET /products/{name}", serve(&restored, get("/products/kettle")))
}

func TestTheOwnersPatternsAndGRPCMethodsAreTakenAsTheyAre(t *testing.T) {
	var table Table
	table.Use([]Pattern{"GET /docs/{page}", "/files/{path...}", "/reports/2024"})
	assert.Equal(t, "GET /docs/{page}", learnt(&table, get("/docs/intro")))
	assert.Equal(t, "GET /docs/{page}", serve(&table, get("/docs/other")))
	assert.Equal(t, "GET /reports/2024", learnt(&table, get("/reports/2024")))
	assert.Equal(t, "PUT /files/{path...}", learnt(&table, Request{Method: "PUT", Path: "/files/a/b/c"}))
	assert.Equal(t, "POST /shop.v1.Cart/GetV2ItemBy3Ids", learnt(&table, Request{"POST", "/shop.v1.Cart/GetV2ItemBy3Ids", true}))
	assert.Empty(t, learnt(&table, Request{"POST", "/<b>/x", true}))
	assert.Empty(t, learnt(&table, Request{Method: "SECRET", Path: "/"}))
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern Pattern
		name    string
		covers  bool
	}{
		{"/checkout", "POST /checkout", true},
		{"GET /checkout", "POST /checkout", false},
		{"/orders/{n}", "GET /orders/{id}", true},
		{"/orders/{n}", "GET /orders/{id}/items", false},
		{"/orders/{n}", "GET /orders/", false},
		{"/api/{rest...}", "GET /api/a/b", true},
		{"/static/{file}.js", "GET /static/{file}.css", false},
	} {
		require.NoError(t, CheckPatterns([]Pattern{c.pattern}))
		assert.Equal(t, c.covers, c.pattern.Covers(c.name), "%+v", c)
	}
	for _, bad := range []Pattern{"", "checkout", "get /x", "/x?y=1", "/x/*", "/{a...}/b", "GET "} {
		assert.Error(t, CheckPatterns([]Pattern{bad}), bad)
	}
}

func TestATableIsBoundedAndMakesRoomForNewRoutes(t *testing.T) {
	var table Table
	now := time.Now()
	for i := range 3 * Max {
		table.Learn(now, get(fmt.Sprintf("/a%d/b%d/c%d", i%50, i/50%50, i/2500)))
	}
	assert.Len(t, table.slots, Max)
	table.Learn(now, get("/late"))
	table.Learn(now, get("/late"))
	assert.Nil(t, table.Find(get("/late")))
	table.Learn(now.Add(2*sweepEvery), get("/late"))
	table.Learn(now.Add(2*sweepEvery), get("/late"))
	assert.NotNil(t, table.Find(get("/late")))
}

func TestFindingARouteAllocatesNothing(t *testing.T) {
	var table Table
	for _, path := range []string{"/orders/42/items", "/static/app.3f9c01ab.js"} {
		learnt(&table, get(path))
		assert.Zero(t, testing.AllocsPerRun(100, func() { table.Find(get(path)) }))
	}
}
