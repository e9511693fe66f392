package field

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// mostSignOuts is how often a browser's process may have to change: to the control, to the canary, and to the
// canary's replacement.
const mostSignOuts = 3

// right is what a story must come to.
type right struct {
	endings []Ending
	// harm is the most bad responses or broken page views, unless harmSeconds limits the time that they span instead.
	harm, harmSeconds int
	// names is text that the explanation must hold.
	names string
	// within, if set, limits the time from the canary's start to the ending.
	within time.Duration
}

// Right says in a few words what the story must come to.
func (r right) Right() string {
	var endings []string
	for _, ending := range r.endings {
		endings = append(endings, string(ending))
	}
	parts := []string{strings.Join(endings, " or ")}
	switch {
	case r.harmSeconds > 0:
		parts = append(parts, fmt.Sprintf("at most %d s of harm", r.harmSeconds))
	case r.harm > 0:
		parts = append(parts, fmt.Sprintf("harm at most %d", r.harm))
	default:
		parts = append(parts, "no harm")
	}
	if r.names != "" {
		parts = append(parts, "names "+r.names)
	}
	if r.within > 0 {
		parts = append(parts, "within "+r.within.String())
	}
	return strings.Join(parts, "; ")
}

// Result is what came of one telling of a story.
type Result struct {
	Story Story
	// Service is the name under which it ran.
	Service string
	Ending  Ending
	// Explanation is what Sluice told the owner.
	Explanation string
	// Took runs from the canary's start to the ending.
	Took time.Duration
	Experience
}

// Wrong lists how the result falls short of what is right.
func (r Result) Wrong() (faults []string) {
	want := r.Story.right
	fault := func(wrong bool, format string, args ...any) {
		if wrong {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	fault(!slices.Contains(want.endings, r.Ending), "it was %s", r.Ending)
	fault(r.Uses == 0, "nobody used the service")
	fault(want.harmSeconds == 0 && r.Harm > want.harm, "harm of %d, first %s", r.Harm, r.FirstHarm)
	fault(want.harmSeconds > 0 && r.HarmSeconds > want.harmSeconds, "%d s of harm", r.HarmSeconds)
	fault(!strings.Contains(r.Explanation, want.names), "%s is not named", want.names)
	fault(want.within > 0 && r.Took > want.within, "it took %s", r.Took.Round(time.Second))
	fault(r.MostSignOuts > mostSignOuts, "a browser was signed out %d times", r.MostSignOuts)
	fault(r.NeedlessSignOuts > 0, "%d sign-outs came from going back to an earlier process", r.NeedlessSignOuts)
	return faults
}
