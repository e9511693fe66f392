package pages

import (
	"cmp"
	"slices"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
)

// routeRows keeps the table readable. The API lists every route.
const routeRows = 20

// RouteRow is a route, with a note if it deserves a look.
type RouteRow struct {
	api.Route
	Note string
	Tone release.Tone
	// rank puts the rows with a note first.
	rank int
}

// RouteTable is the routes that matter most, and how many are left out.
type RouteTable struct {
	Rows []RouteRow
	More int
}

// RouteTable lists first the routes that a gate has named, then those where the canary has failed, and then the busiest.
func (d ReleaseData) RouteTable() RouteTable {
	broken := d.Broken()
	rows := make([]RouteRow, len(d.Routes))
	for i, r := range d.Routes {
		rows[i] = RouteRow{Route: r}
		row := &rows[i]
		switch fired := slices.IndexFunc(broken, func(g gate.Report) bool { return g.Route == r.Name }); {
		case fired >= 0:
			row.Note, row.Tone, row.rank = broken[fired].Name+" fired", release.Bad, 2
		case r.Canary.Rate() > r.Baseline.Rate():
			row.Note, row.Tone, row.rank = "more failures", release.Waiting, 1
		case r.Canary.Total == 0:
			row.Note, row.Tone = "not tried", release.Waiting
		case r.Declared:
			row.Note, row.Tone = "meant to change", release.Busy
		}
	}
	slices.SortStableFunc(rows, func(a, b RouteRow) int { return cmp.Compare(b.rank, a.rank) })
	shown := min(len(rows), routeRows)
	return RouteTable{rows[:shown], len(rows) - shown}
}
