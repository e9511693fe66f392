// Package rollout starts, grows, replaces and removes a service's containers, and tells Compose and the
// gateways. Every operation can be repeated, and knows nothing of Temporal. An error that is a
// *release.Ending ends the release; any other is worth a retry.
package rollout

import (
	"context"

	"sluice/internal/config"
	"sluice/internal/fleet"
	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// Systems is what a rollout works on: the record, the gateways and the Docker hosts.
type Systems struct {
	Ledger *ledger.Ledger
	Fleet  *fleet.Fleet
	Roster *roster.Roster
}

// Job is a release whose service's lock the caller holds.
type Job struct {
	Systems
	release.Release
	// Settings are the service's, as they were at preflight.
	Settings config.Service
	Epoch    int64
}

// Mention puts a message on the release's timeline, once.
func (j Job) Mention(ctx context.Context, kind release.EventKind, message string) {
	j.Ledger.Mention(ctx, j.Release, kind, message)
}
