// Package api holds the wire types of sluiced's HTTP API and a client for it. It links neither
// Temporal nor Docker.
package api

import (
	"time"

	"sluice/internal/release"
)

// Where sluiced serves what.
const (
	Prefix = "/api/v1"
	// PagesPath is the overview. The login cookie is sent below it and nowhere else.
	PagesPath      = "/ui/"
	TemporalUIPath = PagesPath + "temporal"
)

// ReleasePage is the path of a release's page.
func ReleasePage(id string) string { return PagesPath + "releases/" + id }

// Release is the ledger's record with its timeline.
type Release struct {
	release.Release
	// URL is the release's page.
	URL    string          `json:"url"`
	Events []release.Event `json:"events,omitempty"`
	// Attached is set when a request joined an identical release that was already running.
	Attached bool `json:"attached,omitempty"`
}

// Service is what a service runs and how its last release went.
type Service struct {
	Name string          `json:"name"`
	Live release.Version `json:"live,omitzero"`
	// Release is the running release or, with none, the last one.
	Release *release.Release `json:"release,omitempty"`
	Blocks  int              `json:"blocks"`
	// Drift says how the containers differ from what Sluice left, if they do.
	Drift string `json:"drift,omitempty"`
}

// ServiceDetail adds the service's plan and its measured traffic.
type ServiceDetail struct {
	Service
	Plan release.Plan `json:"plan"`
	// Rate is in requests per second, and ErrorRate a share from 0 to 1.
	Rate      float64 `json:"rate"`
	ErrorRate float64 `json:"errorRate"`
	// TrafficError says why the traffic could not be measured.
	TrafficError string `json:"trafficError,omitempty"`
}

// Forgotten is the reply to forgetting a service.
type Forgotten struct {
	Service string `json:"service"`
	// Notes say what the owner must see to.
	Notes []string `json:"notes,omitempty"`
}

// Signalled is the reply to a signal.
type Signalled struct {
	Release string         `json:"release"`
	Service string         `json:"service"`
	Signal  release.Signal `json:"signal"`
	// After is the last event that preceded the signal.
	After int64 `json:"after"`
	// Warning says what part of an abort is still outstanding.
	Warning string `json:"warning,omitempty"`
	// MayServe is set after an abort until every gateway has confirmed that the canary gets no traffic.
	MayServe bool `json:"mayServe,omitempty"`
}

// Preview is the request header that reaches a release's canary at any weight.
type Preview struct {
	Header string `json:"header"`
	Value  string `json:"value"`
}

// AlertResult is what the webhook did about one service's firing alerts.
type AlertResult struct {
	Service string `json:"service"`
	Stopped bool   `json:"stopped"`
	Detail  string `json:"detail"`
}

// BlockChange blocks or unblocks a version.
type BlockChange struct {
	Version string `json:"version"`
	Actor   string `json:"actor,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// FalseAlarm, on an unblock, records that the gate was wrong.
	FalseAlarm bool `json:"falseAlarm,omitempty"`
}

// Review is the gates' record over a period.
type Review struct {
	Since   time.Time        `json:"since"`
	Firings []release.Firing `json:"firings"`
	// Releases counts those that gave a canary traffic.
	Releases    int `json:"releases"`
	FalseAlarms int `json:"falseAlarms"`
	// Expected is how many false alarms the statistical gates may raise in that many releases.
	Expected float64  `json:"expected"`
	Silent   []Silent `json:"silent"`
}

// Silent is a service whose gates have not fired for six months.
type Silent struct {
	Service string `json:"service"`
	// Since is its last firing or, with none, its first release.
	Since time.Time `json:"since"`
}

// Login is a short-lived link that signs a browser in.
type Login struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

// Error is the body of every reply that is not a success.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }
