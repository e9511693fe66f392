package ledger_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/config"
	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// promote takes a version of shop through a whole release.
func promote(t *testing.T, l *ledger.Ledger, name string) release.Release {
	t.Helper()
	ctx, r := t.Context(), start(t, l, "run of "+name, release.Request{Image: name})
	r.Canary = version(name)
	require.NoError(t, l.Resolve(ctx, r.ID, r.Status))
	require.NoError(t, l.AddSample(ctx, r.ID, release.Sample{At: time.Now()}))
	require.NoError(t, l.SaveLog(ctx, r.ID, "last words"))
	require.NoError(t, l.Promote(ctx, r))
	require.NoError(t, l.End(ctx, r, release.Promoted, "", ""))
	return r
}

func testMembership(t *testing.T, open func() *ledger.Ledger) {
	l, ctx := open(), t.Context()
	l.SetSinks("github")
	_, err := l.Remember(ctx, map[string]config.Service{"shop": {Port: 80, CanaryEnv: map[string]string{"KEY": "secret"}}})
	require.NoError(t, err)
	first := promote(t, l, "v1")
	promote(t, l, "v2")
	require.NoError(t, l.BlockName(ctx, "shop", "v3", "ana", "bad"))
	require.NoError(t, l.SetPins(ctx, "shop", []ledger.Pin{{Service: "web"}}))
	unlisted, err := l.Remember(ctx, map[string]config.Service{"store": {Port: 81}})
	require.NoError(t, err)
	assert.Equal(t, map[string]*config.Service{"shop": {Port: 80}}, unlisted)

	running := start(t, l, "running", release.Request{})
	require.ErrorIs(t, l.Rename(ctx, "shop", "store"), ledger.ErrBusy)
	require.ErrorIs(t, l.Forget(ctx, "shop"), ledger.ErrBusy)
	require.NoError(t, l.End(ctx, running, release.Cancelled, "", ""))
	_, err = l.Open(ctx, "workflow", "early", release.Request{Service: "store"})
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, l.Rename(ctx, "shop", "store"))
	}
	services, err := l.Services(ctx)
	require.NoError(t, err)
	assert.Equal(t, []ledger.Service{{Name: "store", Live: version("v2"), Past: []release.Version{version("v1")}, Former: []string{"shop"}}}, services)
	held := func() []int {
		history, historyErr := l.History(ctx, ledger.Filter{Services: []string{"store"}})
		blocks, blocksErr := l.Blocks(ctx, "store")
		pins, pinsErr := l.Pins(ctx, "store")
		events, eventsErr := l.Events(ctx, first.ID, 0)
		require.NoError(t, errors.Join(historyErr, blocksErr, pinsErr, eventsErr))
		return []int{len(history), len(blocks), len(pins), len(events)}
	}
	assert.Equal(t, []int{4, 1, 1, 2}, held())
	delivery, err := l.Claim(ctx, "github", time.Minute)
	require.NoError(t, err)
	assert.Equal(t, first.ID, delivery.Release.ID, "the old name's events go out first")

	early, err := l.Current(ctx, "store")
	require.NoError(t, err)
	require.NoError(t, l.End(ctx, early, release.Refused, "", ""))
	require.NoError(t, l.Forget(ctx, "store"))
	assert.Equal(t, []int{0, 0, 0, 0}, held())
	backlog, err := l.Backlog(ctx, "github")
	require.NoError(t, err)
	assert.Zero(t, backlog)
}

func testRetention(t *testing.T, open func() *ledger.Ledger) {
	l, ctx := open(), t.Context()
	old := promote(t, l, "v1")
	l.SetSinks("github")
	unreported := promote(t, l, "v2")
	l.SetSinks()
	live := promote(t, l, "v3")
	for before, want := range []int{0, 1, 0} {
		expired, err := l.Expire(ctx, time.Now().Add(time.Duration(2*before-1)*time.Hour))
		require.NoError(t, err)
		assert.Equal(t, want, expired)
	}
	for id, kept := range map[string]bool{old.ID: false, unreported.ID: true, live.ID: true} {
		r, readErr := l.Release(ctx, id)
		events, eventsErr := l.Events(ctx, id, 0)
		samples, samplesErr := l.Samples(ctx, id)
		require.NoError(t, errors.Join(readErr, eventsErr, samplesErr))
		assert.Equal(t, []bool{kept, kept, kept}, []bool{r.CanaryLog != "", len(events) > 0, len(samples) > 0})
		assert.Equal(t, release.Promoted, r.Outcome)
	}
}

func testSettingsAndParts(t *testing.T, open func() *ledger.Ledger) {
	l, ctx := open(), t.Context()
	r := start(t, l, "run", release.Request{})
	settings := config.Service{Workers: []string{"mail"}, WatchAfterPromotion: new(timespan.Duration(0))}
	require.NoError(t, l.Freeze(ctx, r.ID, settings))
	frozen, err := l.Frozen(ctx, r.ID)
	require.NoError(t, err)
	assert.Equal(t, &settings, frozen)

	for watch, current := range []bool{true, true, false} {
		saved, err := l.SaveProgress(ctx, r.ID, int64(watch%2), release.Progress{}, []byte("{}"))
		require.NoError(t, err)
		assert.Equal(t, current, saved, "a watch that has been replaced stores nothing")
	}

	require.NoError(t, l.HandOver(ctx, r, "successor"))
	assert.Equal(t, r.ID, start(t, l, "successor", release.Request{}).ID)
	require.NoError(t, l.End(ctx, r, release.Cancelled, "", ""))
	frozen, err = l.Frozen(ctx, r.ID)
	require.NoError(t, err)
	assert.Nil(t, frozen)

	for _, name := range []string{"v1", "v2"} {
		r = promote(t, l, name)
		require.NoError(t, l.EditParts(ctx, r, func(p *release.Parts) { p.WatchUntil = time.Now().Add(time.Hour) }, ledger.Entry{}))
	}
	watched, err := l.Watched(ctx)
	require.NoError(t, err)
	require.Len(t, watched, 1)
	assert.Equal(t, r.ID, watched[0].ID)
}
