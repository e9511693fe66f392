package server_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	router "sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

func TestARetryAttachesButNeverToAReleaseThatHasEnded(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	req := checkoutV2
	req.Actor = "admin"
	first, err := w.as("pipeline").Start(ctx, req)
	require.NoError(t, err)
	assert.Equal(t, "pipeline for admin", first.Request.Actor)
	retry, err := w.as("pipeline").Start(ctx, checkoutV2)
	require.NoError(t, err)
	assert.True(t, retry.Attached)
	assert.Equal(t, first.ID, retry.ID)

	require.NoError(t, w.ledger.End(ctx, first.Release, release.RolledBack, "errors fired", ""))
	time.AfterFunc(50*time.Millisecond, func() { w.temporal.with(func() { clear(w.temporal.runs) }) })
	second, err := w.as("pipeline").Start(ctx, checkoutV2)
	require.NoError(t, err)
	assert.NotEqual(t, first.ID, second.ID)

	_, err = w.as("pipeline").Start(ctx, release.Request{Service: "chekout", Image: "a"})
	require.EqualError(t, err, `there is no service "chekout"; sluice.yaml lists cart, checkout`)
}

func TestALongPollReturnsWithTheNextEvent(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	r := w.baking()
	time.AfterFunc(50*time.Millisecond, func() { assert.NoError(t, w.ledger.End(ctx, r, release.Promoted, "live", "")) })
	got, err := w.as("reader").Release(ctx, "checkout", 2, time.Minute)
	require.NoError(t, err)
	assert.Equal(t, release.Promoted, got.Outcome)
	require.Len(t, got.Events, 1)
	assert.Equal(t, release.EventEnded, got.Events[0].Kind)
}

func TestAServiceStandsForTheReleaseThatHoldsIt(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	r := w.baking()
	queued, err := w.as("pipeline").Start(ctx, release.Request{Service: "checkout", Image: "shop/checkout:v3"})
	require.NoError(t, err)
	detail, err := w.as("reader").Service(ctx, "checkout")
	require.NoError(t, err)
	assert.Equal(t, r.ID, detail.Release.ID)
	assert.Equal(t, release.DefaultPlan, detail.Plan.Name)
	assert.Empty(t, detail.TrafficError)

	_, err = w.as("operator").Signal(ctx, queued.ID, release.SignalAbort, release.Command{})
	require.NoError(t, err)
	assert.Equal(t, router.Watching, w.guard().State, "aborting the queued release must leave the running one alone")
}

func TestASignalOutOfPhaseIsRefused(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	r, c := w.baking(), w.as("operator")
	_, err := c.Signal(ctx, "checkout", release.SignalApprove, release.Command{})
	require.ErrorContains(t, err, "in phase baking")
	_, err = c.Signal(ctx, "checkout", release.SignalWeight, release.Command{})
	require.ErrorContains(t, err, "needs a percent")
	_, err = c.Signal(ctx, "checkout", release.SignalPause, release.Command{})
	require.NoError(t, err)

	require.NoError(t, w.options.Fleet.Commit(ctx, "checkout", 1))
	_, err = c.Signal(ctx, "checkout", release.SignalAbort, release.Command{})
	require.ErrorContains(t, err, "sluice rollback checkout")
	require.NoError(t, w.ledger.End(ctx, r, release.Promoted, "live", ""))
	_, err = c.Signal(ctx, "checkout", release.SignalAbort, release.Command{})
	require.ErrorContains(t, err, "sluice rollback checkout")
	assert.Equal(t, []string{"pause by operator"}, w.temporal.heard())
}

func TestAbortNeedsOnlyOneWayToTheCanary(t *testing.T) {
	abort := func(w *world) (api.Signalled, error) {
		return w.as("operator").Signal(t.Context(), "checkout", release.SignalAbort, release.Command{Reason: "looks wrong"})
	}
	for name, breakIt := range map[string]func(*world){
		"Temporal": func(w *world) { w.temporal.with(func() { w.temporal.down = true }) },
		"ledger":   func(w *world) { require.NoError(t, w.ledger.Close()) },
	} {
		w := newWorld(t)
		w.baking()
		breakIt(w)
		sent, err := abort(w)
		require.NoError(t, err)
		assert.Contains(t, sent.Warning, name+" is back")
		require.Equal(t, router.Tripped, w.guard().State)
		assert.Equal(t, "looks wrong", w.guard().Trip.Reason)
	}

	w := newWorld(t)
	w.baking()
	w.admin.Close()
	sent, err := abort(w)
	require.NoError(t, err)
	assert.Contains(t, sent.Warning, "may still get traffic")
	assert.True(t, sent.MayServe)
	assert.Equal(t, []string{"abort by operator"}, w.temporal.heard())
	w.temporal.with(func() { w.temporal.down = true })
	_, err = abort(w)
	assert.True(t, api.Temporary(err))
}

func TestReviewCountsAFalseAlarmOncePerRelease(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	r, c := w.baking(), w.as("operator")
	for _, name := range []string{"latency-p50", "latency-p95"} {
		require.NoError(t, w.ledger.Fire(ctx, r, gate.Report{Name: name, Action: gate.Rollback, Canary: gate.Counts{Bad: 9, Total: 212}}))
	}
	require.NoError(t, w.ledger.Block(ctx, release.Block{Service: "checkout", Version: r.Canary, Release: r.ID}))
	_, err := c.Unblock(ctx, "checkout", api.BlockChange{Version: "v2", FalseAlarm: true})
	require.NoError(t, err)
	review, err := c.Review(ctx, "", time.Now().Add(-time.Hour))
	require.NoError(t, err)
	assert.Len(t, review.Firings, 2)
	assert.Equal(t, 1, review.FalseAlarms)
	assert.InDelta(t, 0.01, review.Expected, 1e-9)

	block, err := c.Block(ctx, "checkout", api.BlockChange{Version: "v2", Reason: "after all"})
	require.NoError(t, err)
	assert.Equal(t, "sha256:2", block.Version.ImageID)
	assert.Equal(t, "operator", block.Actor)
}
