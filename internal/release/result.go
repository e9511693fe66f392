package release

// State is Status.State, except that a finished rollback says what it did. Its outcome is "promoted", which would mislead.
func (r Release) State() string {
	if r.Request.Rollback && r.Outcome == Promoted {
		return "rolled back to " + r.Label()
	}
	return r.Status.State()
}
