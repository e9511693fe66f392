package preflight

// checkUnlisted names the services that have gone missing from sluice.yaml.
func (k *Checker) checkUnlisted(c *checklist) {
	for _, name := range k.Roster.Unlisted() {
		c.warn("services", "%s is missing from sluice.yaml. It keeps serving, and cannot be released. "+
			"Put it back and send sluiced SIGHUP or, to let it go: sluice forget %[1]s", name)
	}
}
