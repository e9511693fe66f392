package release

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"sluice/internal/gate"
	"sluice/internal/plain"
)

// quiet reports whether a gate is an instant rule that has seen nothing. Most of them are, most of the time.
func quiet(g gate.Report) bool {
	return g.Tier == gate.Instant && g.Verdict == gate.Pass && g.Evidence == 0 && !g.Thin
}

// unreported reports whether a gate is a rule on outcomes, and the app sends none.
func unreported(g gate.Report) bool { return g.Tier == gate.Instant && g.Thin && g.Name != gate.Routes }

func (p Progress) names(chosen func(gate.Report) bool) string {
	var names []string
	for _, g := range p.Gates {
		if chosen(g) {
			names = append(names, g.Name)
		}
	}
	return strings.Join(names, ", ")
}

// Notable returns the gates that deserve a row of their own.
func (p Progress) Notable() []gate.Report {
	return slices.DeleteFunc(slices.Clone(p.Gates), func(g gate.Report) bool { return quiet(g) || unreported(g) })
}

// Quiet names the rules that have looked and seen nothing.
func (p Progress) Quiet() string { return p.names(quiet) }

// Unreported names the rules that have had nothing to look at.
func (p Progress) Unreported() string { return p.names(unreported) }

// Reading is a gate's verdict in a word or two.
func Reading(g gate.Report) string {
	switch {
	case g.Verdict == gate.Fail:
		return "fail"
	case g.Thin:
		return "too few"
	case g.Verdict == gate.NoEvidence:
		return "waiting"
	}
	return "pass"
}

// Findings is what a promotion adds to its reason: what it rules out, the errors that the canary had, and what was not checked.
func (p Progress) Findings() (text string) {
	var unchecked []string
	for _, g := range p.Gates {
		switch {
		case g.Name == gate.Errors && g.Verdict != gate.Fail && g.Canary.Total > 0:
			text += "; errors: " + g.Detail
		case g.Name == gate.Routes && g.Thin:
			unchecked = append(unchecked, g.Detail)
		}
	}
	if p.Canary.Errors > 0 {
		text += fmt.Sprintf("; the canary failed %d of %d requests, and the baseline %d of %d",
			p.Canary.Errors, p.Canary.Requests, p.Baseline.Errors, p.Baseline.Requests)
	}
	if thin := p.names(func(g gate.Report) bool { return g.Tier == gate.Statistical && g.Verdict == gate.NoEvidence }); thin != "" {
		unchecked = append(unchecked, "too few requests for "+thin)
	}
	if len(unchecked) > 0 {
		text += ". Not checked: " + strings.Join(unchecked, "; ")
	}
	return text
}

// EvidenceText is a gate's evidence beside its threshold, to no finer than a ten-thousandth of that.
func EvidenceText(g gate.Report) string {
	evidence := g.Evidence
	if math.Abs(evidence) < g.Threshold/10000 {
		evidence = 0
	}
	return plain.Number(evidence) + " / " + plain.Number(g.Threshold)
}

// EvidenceShare is how far a gate has come towards failing, from 0 to 1.
func EvidenceShare(g gate.Report) float64 {
	switch {
	case g.Verdict == gate.Fail:
		return 1
	case g.Threshold <= 0:
		return 0
	default:
		return min(max(g.Evidence/g.Threshold, 0), 1)
	}
}
