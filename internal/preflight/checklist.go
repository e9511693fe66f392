package preflight

import (
	"fmt"

	"sluice/internal/outside/docker"
	"sluice/internal/release"
)

// checklist gathers findings.
type checklist struct {
	findings []release.Finding
	// unreachable is set if some problem may be a passing one.
	unreachable bool
}

func (c *checklist) add(severity release.Severity, check, message string) {
	c.findings = append(c.findings, release.Finding{Severity: severity, Check: check, Message: message})
}

func (c *checklist) pass(check, format string, args ...any) {
	c.add(release.OK, check, fmt.Sprintf(format, args...))
}

func (c *checklist) warn(check, format string, args ...any) {
	c.add(release.Warning, check, fmt.Sprintf(format, args...))
}

func (c *checklist) refuse(check, format string, args ...any) {
	c.add(release.Problem, check, fmt.Sprintf(format, args...))
}

// reached records an outside system's error, if there is one, and reports whether there was none.
func (c *checklist) reached(check string, err error) bool {
	if err != nil {
		c.unreachable = true
		c.refuse(check, "%v", err)
	}
	return err == nil
}

// refuseFetch records why an image could not be had. That is worth another try only if Docker or a registry was out of reach.
func (c *checklist) refuseFetch(check string, err error) {
	c.unreachable = c.unreachable || docker.IsUnreachable(err)
	c.refuse(check, "%v", err)
}
