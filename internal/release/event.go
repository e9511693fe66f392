package release

import (
	"time"

	"sluice/internal/gate"
)

// EventKind sorts the entries of a release's timeline.
type EventKind string

// The kinds of event.
const (
	EventQueued        EventKind = "queued"
	EventPreflight     EventKind = "preflight"
	EventCanaryStarted EventKind = "canary-started"
	EventTraffic       EventKind = "traffic" // the canary's percent changed
	EventPaused        EventKind = "paused"
	EventResumed       EventKind = "resumed"
	EventApproval      EventKind = "awaiting-approval"
	EventGate          EventKind = "gate"  // a gate whose action is notify has fired
	EventAlarm         EventKind = "alarm" // something that operators must hear of at once, or its end
	EventPromoting     EventKind = "promoting"
	EventPart          EventKind = "part"     // the migration or a worker has begun or finished
	EventOutput        EventKind = "output"   // a line that the migration wrote
	EventReverted      EventKind = "reverted" // the watch after the promotion has asked for a rollback
	EventAborting      EventKind = "aborting"
	EventEnded         EventKind = "ended"
	EventSignal        EventKind = "signal"  // a signal was obeyed
	EventIgnored       EventKind = "ignored" // a signal made no sense in its phase
	EventWarning       EventKind = "warning"
	EventNote          EventKind = "note"
)

// Event is one entry of a release's timeline.
type Event struct {
	// Seq rises within a release, from 1.
	Seq     int64     `json:"seq"`
	At      time.Time `json:"at"`
	Kind    EventKind `json:"kind"`
	Message string    `json:"message"`
	Actor   string    `json:"actor,omitempty"`
	Percent float64   `json:"percent"`
}

// Firing records a gate that failed, with both arms' raw counts.
type Firing struct {
	Release    string      `json:"release"`
	Service    string      `json:"service"`
	Version    string      `json:"version"`
	At         time.Time   `json:"at"`
	Gate       gate.Report `json:"gate"`
	FalseAlarm bool        `json:"falseAlarm,omitempty"`
}
