package release

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/gate"
)

func TestReplaysStandInForLiveTrafficUnlessSomethingSpeaksAgainstTheCanary(t *testing.T) {
	lacking := gate.Report{Name: gate.Errors, Tier: gate.Statistical, Action: gate.Rollback, Verdict: gate.NoEvidence}
	against, query := lacking, lacking
	against.Evidence, query.Name = 80, "query"
	for name, c := range map[string]struct {
		replays gate.Replays
		report  gate.Report
		needs   int
	}{
		"enough":                  {gate.Replays{Served: 290}, lacking, 0},
		"too few":                 {gate.Replays{Served: 200}, lacking, 1},
		"none":                    {gate.Replays{}, lacking, 2},
		"in doubt":                {gate.Replays{Served: 290, Doubtful: true}, lacking, 3},
		"live writes have failed": {gate.Replays{Served: 290}, against, 2},
		"a query has no data":     {gate.Replays{Served: 290}, query, 1},
	} {
		p := Progress{Served: 10, MinRequests: 300, Replays: c.replays, Gates: []gate.Report{c.report}}
		assert.Len(t, p.Missing(func(name string) bool { return name == "query" }), c.needs, name)
	}
}
