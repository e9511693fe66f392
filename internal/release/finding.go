package release

import (
	"slices"
)

// Severity grades a finding.
type Severity string

// The severities.
const (
	OK      Severity = "ok"
	Warning Severity = "warning"
	Problem Severity = "problem"
)

// Finding is the result of one check by preflight or the doctor.
type Finding struct {
	Severity Severity `json:"severity"`
	Check    string   `json:"check"`
	// Message names the thing, the cause and the way out.
	Message string `json:"message"`
}

// HasProblem reports whether any finding is a problem.
func HasProblem(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Problem })
}
