package upkeep

import (
	"context"
	"fmt"
	"log/slog"

	"sluice/internal/ledger"
	"sluice/internal/outside/temporal"
	"sluice/internal/release"
)

// HandOver replaces each workflow run that this sluiced cannot replay with one that goes on from the ledger.
// It must finish before the worker starts. The gateways keep their weights and guards meanwhile.
func HandOver(ctx context.Context, l *ledger.Ledger, c *temporal.Client) error {
	inherited, err := l.ToHandOver(ctx)
	if err != nil {
		return err
	}
	for _, r := range inherited {
		runID, err := successor(ctx, c, r)
		if err == nil {
			err = l.HandOver(ctx, r, runID)
		}
		if err != nil {
			return fmt.Errorf("cannot take over release %s of %s from the earlier sluiced: %w", r.ID, r.Service, err)
		}
	}
	return nil
}

// successor returns the run that a release belongs to from now on.
func successor(ctx context.Context, c *temporal.Client, r release.Release) (runID string, err error) {
	if err := c.Terminate(ctx, release.RecoveryID(r.ID), ""); err != nil {
		return "", err
	}
	if r.Phase == release.Ended {
		return r.RunID, c.Terminate(ctx, r.WorkflowID, r.RunID)
	}
	// A run of Resume is left by a hand-over that was cut short.
	runID, workflow, err := c.OpenRun(ctx, r.WorkflowID)
	if err != nil || runID != r.RunID && workflow != release.ResumeName {
		return r.RunID, err // an orphan, for the reconciler
	}
	slog.Info("taking over a release from the earlier sluiced", "release", r.ID, "service", r.Service, "phase", r.Phase)
	return c.Resume(ctx, r)
}
