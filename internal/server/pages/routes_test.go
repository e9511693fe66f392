package pages

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
)

func TestTheRouteThatBrokeComesFirstHoweverRareItIs(t *testing.T) {
	var d ReleaseData
	add := func(name string, failed, served int64) {
		traffic := api.RouteTraffic{Canary: gate.Counts{Bad: failed, Total: served}, Baseline: gate.Counts{Total: 100}}
		d.Routes = append(d.Routes, api.Route{Name: name, RouteTraffic: traffic})
	}
	add("GET /unseen", 0, 0)
	for i := range routeRows {
		add(fmt.Sprint("GET /busy", i), 0, 50)
	}
	add("GET /search", 1, 20)
	add("POST /checkout", 6, 6)
	d.Progress.Gates = []gate.Report{{Name: "errors", Verdict: gate.Fail, Route: "POST /checkout"}}

	table := d.RouteTable()
	var first []string
	for _, row := range table.Rows[:4] {
		first = append(first, row.Name+": "+row.Note)
	}
	assert.Equal(t, []string{"POST /checkout: errors fired", "GET /search: more failures", "GET /unseen: not tried", "GET /busy0: "}, first)
	assert.Equal(t, 3, table.More)
}
