package release

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnEndingSaysOnlyWhatReallyRan(t *testing.T) {
	for _, c := range []struct {
		state    PartState
		declared Migration
		note     string
	}{
		{"", "", "^$"},
		{"", Compatible, "^Sluice neither ran nor reversed the migration that was declared;.* follow https://wiki$"},
		{PartPending, Compatible, "^$"},
		{PartDone, "", "^The migration of v2 ran and was not reversed;"},
		{PartFailed, "", "^The migration of v2 may have been applied in part;"},
	} {
		r := Release{Request: Request{Migration: c.declared}, Status: Status{Canary: Version{Name: "v2"}}}
		if c.state != "" {
			r.Parts.Migration = &Part{State: c.state}
		}
		assert.Regexp(t, c.note, r.DataNote("https://wiki"))
	}
}

func TestLowTrafficGetsItsTrueOutlook(t *testing.T) {
	plan := BuiltinPlans()[DefaultPlan]
	assert.Empty(t, plan.Shortfall(4))
	assert.Contains(t, plan.Shortfall(1), "so it will run past its bake of 15m")
	assert.Regexp(t, `^at 0.1 requests a second, the 10% step needs about 8h ?2\dm.* but gives up after 1h ?15m`, plan.Shortfall(0.1))
}
