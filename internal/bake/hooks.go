package bake

import (
	"fmt"
	"slices"

	"sluice/internal/release"
)

// Hook is a load generator, or a check that the release must pass.
type Hook struct {
	Point release.Point `json:"point"`
	Name  string        `json:"name"`
}

// Run is a hook in progress, and the round in which it began.
type Run struct {
	Hook
	Round int64 `json:"round"`
}

func hooks(point release.Point, names []string) (all []Hook) {
	for _, name := range names {
		all = append(all, Hook{point, name})
	}
	return all
}

func (m *machine) run(h Hook) {
	m.Running = append(m.Running, Run{h, m.Round})
	m.do(RunHook{h})
}

// startLoad runs each load hook that is not still running from an earlier round.
func (m *machine) startLoad() {
	for _, h := range hooks(release.Load, m.Plan.Hooks.Load) {
		if !slices.ContainsFunc(m.Running, func(r Run) bool { return r.Hook == h }) && m.Move.Afresh {
			m.run(h)
		}
	}
}

func (s State) checking() bool {
	return slices.ContainsFunc(s.Running, func(r Run) bool { return r.Point != release.Load })
}

func (s State) nextCheck() (Hook, bool) {
	for _, h := range s.Stage().Checks {
		if !slices.Contains(s.Checked, h) {
			return h, true
		}
	}
	return Hook{}, false
}

// startCheck runs the stage's checks one after another. A promote skips those that have not begun.
func (m *machine) startCheck() {
	next, due := m.nextCheck()
	if due && m.Passed && !m.awaitsApproval() && !m.Paused && !m.Skipping && !m.checking() {
		m.run(next)
	}
}

// HookDone says that a check has passed or a load hook has ended. A check that fails is a Failed.
type HookDone struct{ Hook }

func (d HookDone) apply(m *machine) {
	i := slices.IndexFunc(m.Running, func(r Run) bool { return r.Hook == d.Hook })
	if i < 0 || m.Over() {
		return
	}
	began := m.Running[i].Round
	m.Running = slices.Concat(m.Running[:i], m.Running[i+1:])
	if d.Point == release.Load {
		if began != m.Round { // each step gets a whole run
			m.run(d.Hook)
		}
		return
	}
	m.Checked = append(m.Checked, d.Hook)
	if d.Point != release.Rehearsing { // its gates have the verdict
		m.record(release.EventNote, fmt.Sprintf("%s hook %s passed", d.Point, d.Name), "")
	}
	if m.Doing == Watching {
		m.proceed()
	}
}
