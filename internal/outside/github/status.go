package github

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"sluice/internal/gate"
	"sluice/internal/plain"
	"sluice/internal/release"
)

const maxDescription = 140

type status struct{ state, description string }

var stepStates = map[release.EventKind]string{
	release.EventQueued:        "queued",
	release.EventPreflight:     "in_progress",
	release.EventCanaryStarted: "in_progress",
	release.EventTraffic:       "in_progress",
	release.EventPaused:        "pending",
	release.EventApproval:      "pending",
	release.EventResumed:       "in_progress",
	release.EventPromoting:     "in_progress",
	release.EventPart:          "in_progress",
	release.EventReverted:      "failure",
	release.EventAborting:      "in_progress",
}

// A failure is a verdict on the version. Any other ending is an error: there was no verdict.
var endStates = map[release.Outcome]string{
	release.Promoted: "success", release.Unchanged: "success",
	release.RolledBack: "failure", release.Refused: "failure",
}

func statusFor(r release.Release, e release.Event) (status, bool) {
	if r.Request.Rehearse { // it deploys nothing
		return status{}, false
	}
	if e.Kind != release.EventEnded {
		state, ok := stepStates[e.Kind]
		return status{state, e.Message}, ok
	}
	ending := status{cmp.Or(endStates[r.Outcome], "error"), e.Message}
	for _, g := range r.Progress.Gates {
		// The counts go first, where the limit on a description cannot cut them off.
		counts := fmt.Sprintf("canary %d/%d, baseline %d/%d", g.Canary.Bad, g.Canary.Total, g.Baseline.Bad, g.Baseline.Total)
		if r.Outcome == release.RolledBack && g.Verdict == gate.Fail && g.Action == gate.Rollback && g.Canary.Total > 0 {
			ending.description = fmt.Sprintf("%s: %s fired (%s)", r.Outcome, plain.Clip(g.Name, 40), counts)
			break
		}
	}
	return ending, true
}

// fit makes text acceptable as a description, for which GitHub also refuses four-byte characters.
func fit(text string) string {
	return plain.Clip(strings.Map(func(r rune) rune {
		if utf8.RuneLen(r) == utf8.UTFMax {
			return utf8.RuneError
		}
		return r
	}, plain.Line(text)), maxDescription)
}
