package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/gate"
	"sluice/internal/plain"
	"sluice/internal/release"
)

// This file words the top of a release's page: what is happening, what broke, and what to do.

// IsLive reports whether the release's version is the one that the service runs now.
func (d ReleaseData) IsLive() bool {
	return d.Outcome == release.Promoted && d.Standing.Live.Identity() == d.Canary.Identity()
}

func (d ReleaseData) baselineName() string {
	return cmp.Or(d.Baseline.Name, d.Standing.Live.Name, "the live version")
}

// Headline says what is happening.
func (d ReleaseData) Headline() string {
	canary, baseline, share := d.Label(), d.baselineName(), plain.Percent(d.Percent)
	switch d.Phase {
	case release.Queued:
		return fmt.Sprintf("The release of %s is waiting for another one to end.", canary)
	case release.Preflight, release.Starting:
		return fmt.Sprintf("Sluice is checking and starting %s. It has no traffic yet.", canary)
	case release.Migrating:
		return fmt.Sprintf("The migration of %s is running. %s serves everyone.", canary, baseline)
	case release.Baking:
		return fmt.Sprintf("%s has %s of the traffic, and is being compared with %s.", canary, share, baseline)
	case release.Paused:
		if d.Percent == 0 {
			return fmt.Sprintf("%s is paused, and gets no traffic. %s serves everyone.", canary, baseline)
		}
		if len(d.Broken()) > 0 { // most gates also keep traffic from the canary, whatever its step's share
			return fmt.Sprintf("A gate has paused the release of %s.", canary)
		}
		return fmt.Sprintf("%s is paused, and still has %s of the traffic.", canary, share)
	case release.AwaitingApproval:
		return fmt.Sprintf("%s has %s of the traffic, and needs approval to go on.", canary, share)
	case release.Holding:
		return fmt.Sprintf("%s has all the traffic. %s is still running, so an abort takes effect at once.", canary, baseline)
	case release.Promoting:
		return fmt.Sprintf("%s is replacing %s. It is too late to abort.", canary, baseline)
	case release.Aborting:
		return fmt.Sprintf("%s is being stopped.", canary)
	case release.Ended:
		return d.result()
	default:
		return fmt.Sprintf("The release of %s is %s.", canary, d.State())
	}
}

func (d ReleaseData) result() string {
	var now string
	if live := d.Standing.Live.Name; live != "" {
		now = " " + live + " is live now."
	}
	switch {
	case d.Request.Rollback && d.Outcome == release.Promoted:
		return fmt.Sprintf("%s was rolled back from %s to %s.%s", d.Service, d.baselineName(), d.Label(), now)
	case d.Parts.Reverted != "":
		return fmt.Sprintf("%s was promoted, but did not stay up.%s", d.Label(), now)
	case d.Outcome == release.Promoted:
		return fmt.Sprintf("%s was promoted.%s", d.Label(), now)
	case d.Outcome == release.Rehearsed:
		return fmt.Sprintf("%s passed its rehearsal on replayed reads, and was not released.%s", d.Label(), now)
	case d.Outcome == release.Unchanged:
		return fmt.Sprintf("%s was live already, so nothing changed.", d.Label())
	case d.Outcome == release.RolledBack:
		return fmt.Sprintf("%s was stopped.%s", d.Label(), now)
	default:
		return fmt.Sprintf("The release of %s ended as %s.%s", d.Label(), d.Outcome, now)
	}
}

// Why gives the reason for an ending or a pause, in the words of the record.
func (d ReleaseData) Why() string {
	switch d.Phase {
	case release.Paused:
		return d.lastEvent(release.EventPaused).Message
	case release.Aborting:
		return cmp.Or(d.Reason, d.lastEvent(release.EventAborting).Message)
	default:
		return d.Reason
	}
}

// Broken lists the gates that have fired.
func (d ReleaseData) Broken() []gate.Report {
	return slices.DeleteFunc(slices.Clone(d.Progress.Gates), func(g gate.Report) bool { return g.Verdict != gate.Fail })
}

// Causes is Why, followed by whatever else has gone wrong that Why does not mention.
func (d ReleaseData) Causes() []string {
	why := cmp.Or(d.Parts.Reverted, d.Why())
	causes := []string{strings.TrimPrefix(why, "paused: ")}
	for _, g := range d.Broken() {
		// A gate's counts move on after the event that announced it, so only its name is compared.
		if !strings.Contains(why, g.Name+" fired") {
			causes = append(causes, g.Name+" fired: "+g.Detail)
		}
	}
	return slices.DeleteFunc(causes, func(cause string) bool { return cause == "" })
}

// Alarm returns the latest alarm of a running release, or nil.
func (d ReleaseData) Alarm() *release.Event {
	if alarm := d.lastEvent(release.EventAlarm); alarm.Seq > 0 && d.Phase != release.Ended {
		return &alarm
	}
	return nil
}

// Advice says what whoever is on call should do.
func (d ReleaseData) Advice() string {
	switch {
	case d.Phase == release.Paused && len(d.Broken()) > 0:
		return "Abort, unless this change was intended. If it was, resume."
	case d.Phase == release.Paused:
		return "Nothing moves until someone resumes or aborts."
	case d.Phase == release.AwaitingApproval:
		return "Approve to go on, or abort. The gates keep watching meanwhile."
	case d.Phase == release.Promoting || d.Phase == release.Aborting:
		return "Nothing. This finishes by itself."
	case d.Alarm() != nil:
		return "Read the alarm above. The release goes on unless you stop it."
	case d.Phase != release.Ended:
		return "Nothing, unless you know that something is wrong. The gates are watching."
	case d.Parts.Reverted != "":
		return "Check on the service's page that the rollback has finished. Then release a fix."
	case d.IsLive() && d.Standing.Previous.Name != "":
		return "Nothing, unless " + d.Label() + " misbehaves."
	case d.Outcome == release.RolledBack && d.Standing.BlockOf(d.Canary.Name) != nil:
		return "Nothing is urgent. Release a fix, or unblock " + d.Label() + " if it was not at fault."
	case d.Outcome == release.Inconclusive:
		return "There was too little evidence to judge it. Release it again with more traffic, or with a longer plan."
	case d.Outcome == release.Refused:
		return "Nothing was changed. Mend the cause, and release again."
	case d.Outcome == release.Failed || d.Outcome == release.Cancelled:
		return "Check the service with \"sluice doctor\", and then release again."
	default:
		return "Nothing."
	}
}

// lastEvent returns the newest event of some kinds, or the zero one.
func (d ReleaseData) lastEvent(kinds ...release.EventKind) release.Event {
	for _, e := range slices.Backward(d.Events) {
		if slices.Contains(kinds, e.Kind) {
			return e
		}
	}
	return release.Event{}
}

// sentence capitalises a word of our own, which is ASCII.
func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
