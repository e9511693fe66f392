package pages

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/release"
)

func TestAPageOffersOnlyWhatAppliesNow(t *testing.T) {
	v1, v2 := release.Version{Name: "v1", ImageID: "1"}, release.Version{Name: "v2", ImageID: "2"}
	v3 := release.Version{Name: "v3", ImageID: "3"}
	for name, c := range map[string]struct {
		phase    release.Phase
		outcome  release.Outcome
		standing Standing
		want     []string
	}{
		"queued":            {phase: release.Queued, want: []string{"Abort"}},
		"baking":            {phase: release.Baking, want: []string{"Abort", "Pause", "Promote"}},
		"paused":            {phase: release.Paused, want: []string{"Abort", "Resume", "Promote"}},
		"awaiting approval": {phase: release.AwaitingApproval, want: []string{"Abort", "Approve", "Promote"}},
		"committed":         {phase: release.Promoting},
		"being stopped":     {phase: release.Aborting},
		"live":              {release.Ended, release.Promoted, Standing{Live: v2, Previous: v1}, []string{"Roll back to v1"}},
		"since replaced":    {release.Ended, release.Promoted, Standing{Live: v3, Previous: v2}, nil},
		"blocked":           {release.Ended, release.RolledBack, Standing{Live: v1, Blocked: []release.Block{{Version: v2}}}, []string{"Unblock v2"}},
	} {
		d := ReleaseData{Standing: c.standing}
		d.Status = release.Status{Service: "shop", Phase: c.phase, Outcome: c.outcome, Baseline: v1, Canary: v2}
		var labels []string
		for _, choice := range d.Choices() {
			labels = append(labels, choice.Label)
		}
		assert.Equal(t, c.want, labels, name)
	}
}

func TestEachCauseIsToldOnceAndAsText(t *testing.T) {
	var d ReleaseData
	d.Phase = release.Paused
	d.Events = []release.Event{{Seq: 1, Kind: release.EventPaused, Message: "paused: logs fired: <b>KeyError</b>, 9 times"}}
	d.Progress.Gates = []gate.Report{
		{Name: "logs", Verdict: gate.Fail, Detail: "<b>KeyError</b>, 11 times"},
		{Name: "errors", Verdict: gate.Pass},
		{Name: "memory", Verdict: gate.Fail, Detail: "it grows"},
	}
	d.Progress.Replays.Canary.Total = 40
	assert.Equal(t, []string{"logs fired: <b>KeyError</b>, 9 times", "memory fired: it grows"}, d.Causes())

	page, err := Release(Frame{}, d)
	require.NoError(t, err)
	assert.NotContains(t, string(page), "<b>KeyError")
	assert.Contains(t, string(page), "40 replayed reads")
}
