package cli

import (
	"context"
	"fmt"
	"time"

	"sluice/internal/release"
	"sluice/internal/server/api"
)

const (
	// reconnectFor is how long sluiced may stay away before a follower gives up on it.
	reconnectFor = 15 * time.Minute
	retryPause   = 250 * time.Millisecond
)

// follow shows one release until it ends, and exits with its outcome's code.
func (a *app) follow(ctx context.Context, c *api.Client, r api.Release) error {
	out := a.out
	if a.json {
		out = a.errOut
	}
	view := newView(out)
	view.note(opening(r))
	view.show(r, r.Events)
	for r.Phase != release.Ended {
		next, err := await(ctx, c, r, view)
		if err != nil {
			view.clear()
			say(a.errOut, "The release goes on. To follow it: sluice watch %s. To stop it: sluice abort %[1]s", r.ID)
			return err
		}
		r.Release, r.Events = next.Release, append(r.Events, next.Events...)
		view.show(r, next.Events)
	}
	view.finish(r)
	a.reportToActions(r)
	if err := a.print(r, func() {}); err != nil {
		return err
	}
	return exitError{code: r.Outcome.ExitCode()}
}

// await returns the release's next state, and rides out a restart of sluiced.
func await(ctx context.Context, c *api.Client, r api.Release, view *view) (api.Release, error) {
	var after int64
	if n := len(r.Events); n > 0 {
		after = r.Events[n-1].Seq
	}
	var lost time.Time
	for {
		next, err := c.Release(ctx, r.ID, after, view.refresh())
		switch {
		case err == nil || ctx.Err() != nil || !api.Temporary(err):
			return next, err
		case lost.IsZero():
			lost = time.Now()
			view.note("Lost touch with sluiced; waiting for it to return.")
		case time.Since(lost) > reconnectFor:
			return next, fmt.Errorf("gave up after %s: %w", reconnectFor, err)
		}
		time.Sleep(retryPause)
	}
}

func opening(r api.Release) string {
	if r.Attached {
		return fmt.Sprintf("Attached to release %s of %s, which was already running", r.ID, r.Title())
	}
	if r.Request.Rollback {
		return fmt.Sprintf("Rollback %s of %s", r.ID, r.Service)
	}
	return fmt.Sprintf("Release %s of %s", r.ID, r.Title())
}
