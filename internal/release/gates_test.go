package release

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/gate"
)

func TestAPassSaysWhatItDidNotCheck(t *testing.T) {
	p := Progress{
		MinRequests: 8, Served: 8, Canary: gate.Traffic{Requests: 9, Errors: 1}, Baseline: gate.Traffic{Requests: 80},
		Gates: []gate.Report{
			{Name: gate.Errors, Tier: gate.Statistical, Verdict: gate.NoEvidence, Thin: true, Canary: gate.Counts{Total: 9}, Detail: "only 9 requests"},
			{Name: "render_error", Tier: gate.Instant, Verdict: gate.NoEvidence, Thin: true},
			{Name: gate.Container, Tier: gate.Instant, Verdict: gate.Pass},
			{Name: gate.Routes, Tier: gate.Instant, Verdict: gate.NoEvidence, Thin: true, Detail: "the canary never served POST /checkout"},
		},
	}
	assert.Empty(t, p.Missing(func(string) bool { return false }))
	assert.Equal(t, []string{"too few", "container", "render_error"}, []string{Reading(p.Notable()[0]), p.Quiet(), p.Unreported()})
	assert.Equal(t, "; errors: only 9 requests; the canary failed 1 of 9 requests, and the baseline 0 of 80. "+
		"Not checked: the canary never served POST /checkout; too few requests for errors", p.Findings())
}
