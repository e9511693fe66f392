package activities

import (
	"cmp"
	"context"
	"log/slog"
	"strings"

	"go.temporal.io/sdk/activity"

	"sluice/internal/ledger"
	"sluice/internal/plain"
	"sluice/internal/release"
)

// OpenRelease records the request. One that is malformed or names no service is refused unrecorded.
func (a *Activities) OpenRelease(ctx context.Context, req release.Request) (Ref, error) {
	settings, unknown := a.Roster.Config().Service(req.Service)
	if err := cmp.Or(req.Validate(), unknown); err != nil {
		return Ref{}, release.End(release.Refused, "%v", err)
	}
	run := activity.GetInfo(ctx).WorkflowExecution
	req.Actor = cmp.Or(req.Actor, "temporal")
	r, err := a.Ledger.Open(ctx, run.ID, run.RunID, req.Permitted(settings.AllowedEnv))
	return Ref{r.ID}, err
}

// Entry is an addition to a release's timeline.
type Entry struct {
	Ref
	Once    string            `json:"once"`
	Kind    release.EventKind `json:"kind"`
	Message string            `json:"message"`
	Actor   string            `json:"actor,omitempty"`
	// Phase, if set, is where the release now stands, with Step and Percent.
	Phase   release.Phase `json:"phase,omitempty"`
	Step    int           `json:"step,omitempty"`
	Percent float64       `json:"percent,omitempty"`
}

// Record adds to the timeline, from which GitHub and the notifiers are told.
func (a *Activities) Record(ctx context.Context, e Entry) error {
	r, err := a.own(ctx, e.Ref)
	if err != nil {
		return err
	}
	return a.Ledger.Record(ctx, r, ledger.Entry{Once: e.Once, Phase: e.Phase, Step: e.Step, Event: release.Event{
		Kind: e.Kind, Message: plain.Clip(e.Message, ledger.LongestMessage), Actor: e.Actor, Percent: e.Percent,
	}})
}

// own reads a release that belongs to the calling run, whether or not it has the lock yet.
func (a *Activities) own(ctx context.Context, ref Ref) (release.Release, error) {
	r, err := a.Ledger.Release(ctx, ref.ID)
	if run := activity.GetInfo(ctx).WorkflowExecution.RunID; err == nil && r.RunID != run {
		_, err = a.Ledger.Epoch(ctx, r, run)
	}
	return r, err
}

// Closing is a release's ending.
type Closing struct {
	Ref
	release.Ending
	// Uncommit lets StopTraffic trip a guard that has committed.
	Uncommit bool `json:"uncommit,omitempty"`
}

// RecordBlock blocks the canary's version.
func (a *Activities) RecordBlock(ctx context.Context, c Closing) error {
	h, err := a.hold(ctx, c.Ref)
	if err != nil {
		return err
	}
	return a.Ledger.Block(ctx,
		release.Block{Service: h.Service, Version: h.Canary, Reason: c.Reason, Release: h.ID, Actor: cmp.Or(c.Actor, "sluiced")})
}

// CloseRelease records the outcome and frees the service. It returns the reason as it was recorded.
func (a *Activities) CloseRelease(ctx context.Context, c Closing) (reason string, err error) {
	r, err := a.own(ctx, c.Ref)
	if !r.EndedAt.IsZero() {
		return r.Reason, nil
	} else if err != nil {
		return "", err
	}
	note, err := a.concludeParts(ctx, c)
	if err != nil {
		return "", err
	}
	reason = strings.TrimSuffix(plain.Clip(c.Reason, 2*ledger.LongestMessage)+". "+note, ". ")
	slog.Info("release has ended", "release", r.ID, "service", r.Service, "version", r.Label(), "outcome", c.Outcome, "reason", reason)
	return reason, a.Ledger.End(ctx, r, c.Outcome, reason, c.Actor)
}
