package bake

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/plain"
	"sluice/internal/release"
)

// Signal is an operator's instruction.
type Signal struct {
	Name release.Signal `json:"name"`
	release.Command
	// Malformed says that its input could not be read.
	Malformed bool `json:"malformed,omitempty"`
}

func (s Signal) apply(m *machine) {
	if s.Name == release.SignalAbort { // a slip in its input must not keep a bad canary serving
		s.Actor, s.Reason, s.Malformed = plain.Clip(s.Actor, release.MaxText/4), plain.Clip(s.Reason, release.MaxText), false
	} else if len(m.Deferred) > 0 || s.Name == release.SignalPause && (m.Doing == Shifting || m.Doing == Committing) {
		// Traffic may already have moved, so the pause is acknowledged only once its place is known.
		m.Deferred = append(m.Deferred, s)
		return
	}
	s.Actor = cmp.Or(s.Actor, "temporal")
	if err := m.refusal(s); err != nil {
		m.record(release.EventIgnored, fmt.Sprintf("%s was ignored: %v", s.Name, err), plain.Clip(s.Actor, release.MaxText))
		return
	}
	m.obey(s)
}

func (m *machine) replayDeferred() {
	deferred := m.Deferred
	m.Deferred = nil
	for _, s := range deferred {
		s.apply(m)
	}
}

// refusal explains why a signal makes no sense now, or returns nil.
func (m *machine) refusal(s Signal) error {
	status := release.Status{Service: m.Service, Canary: release.Version{Name: m.Canary}, Plan: m.Plan, Phase: m.Phase, Step: m.Step}
	if s.Name == release.SignalAbort {
		return status.Accepts(s.Name)
	}
	if s.Malformed {
		return errors.New(`its input is not of the form {"reason": "..."}`)
	}
	if err := cmp.Or(s.Validate(s.Name), status.Accepts(s.Name)); err != nil {
		return err
	}
	switch moving := m.Doing == Growing || m.Doing == Shifting; {
	case m.Over():
		return fmt.Errorf("the release of %s is ending", m.Service)
	case s.Name == release.SignalWeight && moving && m.Move.Step != m.Step:
		return errors.New("its step has ended, and traffic is moving to the next")
	case s.Name == release.SignalWeight && m.Outage.Now:
		return errors.New("no baseline instance can serve, so the canary needs all traffic")
	}
	return nil
}

func (m *machine) obey(s Signal) {
	said := strings.TrimSuffix(fmt.Sprintf("%s by %s: %s", s.Name, s.Actor, s.Reason), ": ")
	kind := release.EventSignal
	switch s.Name {
	case release.SignalAbort:
		m.record(kind, said, s.Actor)
		m.abort(release.Aborted(s.Command))
		return
	case release.SignalPromote:
		said += m.unpause()
		m.Skipping, m.Approved = true, true
	case release.SignalApprove:
		m.Approved = true
	case release.SignalPause:
		m.Paused, kind = true, release.EventPaused
	case release.SignalResume:
		said += m.unpause()
		kind = release.EventResumed
	case release.SignalWeight:
		m.Weight = s.Percent
	}
	m.updatePhase()
	m.record(kind, said, s.Actor)
	if m.Doing == Watching {
		m.proceed()
	}
}

// unpause accepts the firings that are on the timeline and no others, and returns the words for that.
func (m *machine) unpause() string {
	if !m.Paused {
		return ""
	}
	shown := m.Shown
	m.Paused, m.Shown, m.Accepted = false, nil, slices.Concat(m.Accepted, shown)
	m.Withheld = false
	m.Resumes++
	if len(shown) == 0 {
		return ""
	}
	return " (accepting " + strings.Join(shown, ", ") + " for this step)"
}

func (m *machine) abort(ending *release.Ending) {
	if m.Ending != nil && !m.Ending.Manual && m.Phase == release.Aborting {
		m.do(Overrule{*ending})
	}
	m.end(ending)
}
