package ledger_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/ledger"
	"sluice/internal/release"
)

// suite holds for every database. open returns another connection to the test's own, empty at first.
func suite(t *testing.T, fresh func(*testing.T) (open func() *ledger.Ledger)) {
	for name, test := range map[string]func(*testing.T, func() *ledger.Ledger){
		"a release's life": testLife, "the lock": testLock, "blocks": testBlocks, "versions": testVersions, "the outbox": testOutbox, "logins": testLogins,
		"renaming and forgetting": testMembership, "retention": testRetention, "settings and parts": testSettingsAndParts,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

func start(t *testing.T, l *ledger.Ledger, run string, req release.Request) release.Release {
	t.Helper()
	req.Service = "shop"
	r, err := l.Open(t.Context(), "workflow", run, req)
	require.NoError(t, err)
	return r
}

func version(name string) release.Version {
	return release.Version{Name: name, ImageID: "sha256:" + name}
}

func testLife(t *testing.T, open func() *ledger.Ledger) {
	l, ctx := open(), t.Context()
	r := start(t, l, "run", release.Request{Image: "shop:v2", Reason: `'); DROP TABLE releases; --`})
	assert.Equal(t, r, start(t, l, "run", r.Request))
	step := func(once string, percent float64) {
		require.NoError(t, l.Record(ctx, r, ledger.Entry{Once: once, Phase: release.Baking, Step: 1, Event: release.Event{Message: "bad\x00\xffbytes", Percent: percent}}))
	}
	step("a", 10)
	step("b", 50)
	step("a", 10)
	current, err := l.Current(ctx, "shop")
	require.NoError(t, err)
	assert.Equal(t, "baking at 50%", current.State(), "a late retry changes nothing")

	require.NoError(t, l.End(ctx, r, release.RolledBack, "first", ""))
	require.NoError(t, l.End(ctx, r, release.Promoted, "second", ""))
	history, err := open().History(ctx, ledger.Filter{Services: []string{"other", "shop"}})
	require.NoError(t, err)
	require.Len(t, history, 1)
	assert.Equal(t, "first", history[0].Reason)
	assert.Equal(t, r.Request, history[0].Request)
	_, err = l.Open(ctx, "workflow", "elsewhere", release.Request{Service: "other"})
	require.NoError(t, err)
	shop := ledger.Summary{Last: &history[0]}
	for filter, want := range map[string]map[string]ledger.Summary{"": {"shop": shop, "other": {}}, "shop": {"shop": shop}, "unknown": {}} {
		overview, err := l.Overview(ctx, filter)
		require.NoError(t, err)
		assert.Equal(t, want, overview)
	}
	events, err := l.Events(ctx, r.ID, 1)
	require.NoError(t, err)
	require.Len(t, events, 3)
	assert.Equal(t, "bad\uFFFD\uFFFDbytes", events[0].Message)
	_, err = l.Current(ctx, "shop")
	assert.ErrorIs(t, err, ledger.ErrNotFound)
}

func testLock(t *testing.T, open func() *ledger.Ledger) {
	l, ctx := open(), t.Context()
	var releases []release.Release
	var holders atomic.Int32
	var wg sync.WaitGroup
	var mu sync.Mutex
	for i := range 8 {
		replica := open()
		wg.Go(func() {
			r, err := replica.Open(ctx, "workflow", fmt.Sprint(i), release.Request{Service: "shop"})
			assert.NoError(t, err)
			ahead, err := replica.Acquire(ctx, r)
			assert.NoError(t, err)
			mu.Lock()
			defer mu.Unlock()
			if releases = append(releases, r); ahead == nil {
				holders.Add(1)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 1, holders.Load())

	holder, err := l.Current(ctx, "shop")
	require.NoError(t, err)
	taken, err := l.TakeOver(ctx, holder, "reconciler")
	require.True(t, taken, err)
	_, err = l.Epoch(ctx, holder, holder.RunID)
	require.ErrorIs(t, err, ledger.ErrNotHolder)
	require.NoError(t, l.RaiseEpoch(ctx, holder, 41))

	rollback := start(t, l, "rollback", release.Request{Rollback: true})
	require.NoError(t, l.End(ctx, holder, release.Cancelled, "", ""))
	for _, r := range releases {
		if ahead, err := l.Acquire(ctx, r); r.ID == holder.ID {
			require.ErrorIs(t, err, ledger.ErrNotHolder)
		} else {
			assert.Equal(t, rollback.ID, ahead.ID, "a rollback goes to the head of the queue")
		}
	}
	ahead, err := l.Acquire(ctx, rollback)
	require.NoError(t, err)
	assert.Nil(t, ahead)
	epoch, err := l.Epoch(ctx, rollback, "rollback")
	require.NoError(t, err)
	assert.EqualValues(t, 43, epoch)
}

func testBlocks(t *testing.T, open func() *ledger.Ledger) {
	l, ctx := open(), t.Context()
	r := start(t, l, "run", release.Request{})
	report := gate.Report{Name: "errors", Action: gate.Rollback, Canary: gate.Counts{Bad: 9, Total: 212}}
	for range 2 {
		require.NoError(t, l.Fire(ctx, r, report))
		require.NoError(t, l.Block(ctx, release.Block{Service: "shop", Version: version("v2"), Release: r.ID, Reason: "errors"}))
	}
	require.NoError(t, l.BlockName(ctx, "shop", "v9", "ops", "not built yet"))
	blocks, err := open().Blocks(ctx, "shop")
	require.NoError(t, err)
	require.Len(t, blocks, 2)
	assert.True(t, blocks[0].Matches(version("v9")))

	newest, err := l.ListBlocks(ctx, ledger.Filter{Limit: 1})
	require.NoError(t, err)
	assert.Equal(t, blocks[:1], newest)
	older, err := l.ListBlocks(ctx, ledger.Filter{Before: newest[0].At})
	require.NoError(t, err)
	assert.Equal(t, blocks[1:], older)
	overview, err := l.Overview(ctx, "shop")
	require.NoError(t, err)
	assert.Equal(t, 2, overview["shop"].Blocks)

	unblock := ledger.Unblocking{Service: "shop", Version: "v2", Actor: "ops", FalseAlarm: true}
	require.NoError(t, l.Unblock(ctx, unblock))
	require.ErrorIs(t, l.Unblock(ctx, unblock), ledger.ErrNotFound)
	firings, err := l.Firings(ctx, time.Unix(0, 0))
	require.NoError(t, err)
	require.Len(t, firings, 1)
	assert.Equal(t, report, firings[0].Gate)
	assert.True(t, firings[0].FalseAlarm)
	log, err := l.AuditLog(ctx, "shop", 10)
	require.NoError(t, err)
	assert.Equal(t, "ops unblock v2 (false alarm)", log[0].Actor+" "+log[0].Action+" "+log[0].Detail)
	activity, err := l.Activity(ctx, time.Unix(0, 0))
	require.NoError(t, err)
	assert.Equal(t, firings[0].At, activity[0].LastFiring)
}

func testVersions(t *testing.T, open func() *ledger.Ledger) {
	l, ctx := open(), t.Context()
	require.NoError(t, l.Adopt(ctx, ledger.Service{Name: "shop"}, version("v1")))
	name, err := l.Name(ctx, "shop", release.Version{Name: "v1", ImageID: "sha256:0123456789"})
	require.NoError(t, err)
	assert.Equal(t, "v1-01234567", name)

	promote := func(name string, rollback bool) ledger.Service {
		r := start(t, l, fmt.Sprint(name, rollback), release.Request{Rollback: rollback})
		r.Canary = version(name)
		require.NoError(t, l.Promote(ctx, r))
		require.NoError(t, l.Promote(ctx, r))
		s, err := l.Service(ctx, "shop")
		require.NoError(t, err)
		return s
	}
	promote("v2", false)
	promote("v3", false)
	assert.Equal(t, []release.Version{version("v3"), version("v2")}, promote("v4", false).Past)
	assert.Equal(t, []release.Version{version("v2")}, promote("v3", true).Past)
}

func testOutbox(t *testing.T, open func() *ledger.Ledger) {
	l, other, ctx := open(), open(), t.Context()
	l.SetSinks("github")
	require.NoError(t, l.End(ctx, start(t, l, "run", release.Request{}), release.Refused, "", ""))
	first, err := l.Claim(ctx, "github", time.Hour)
	require.NoError(t, err)
	assert.Equal(t, release.EventQueued, first.Event.Kind)
	_, err = other.Claim(ctx, "github", time.Hour)
	require.ErrorIs(t, err, ledger.ErrNotFound, "nothing overtakes a claimed delivery")
	require.NoError(t, l.Delivered(ctx, first))
	second, err := other.Claim(ctx, "github", time.Hour)
	require.NoError(t, err)
	assert.Equal(t, release.EventEnded, second.Event.Kind)
}

func testLogins(t *testing.T, open func() *ledger.Ledger) {
	l, ctx := open(), t.Context()
	link, err := l.AddLogin(ctx, ledger.LoginLink, "token", time.Now().Add(time.Hour))
	require.NoError(t, err)
	token, err := open().Login(ctx, ledger.LoginLink, link)
	require.NoError(t, err)
	assert.Equal(t, "token", token)
	_, err = l.Login(ctx, ledger.LoginLink, link)
	assert.ErrorIs(t, err, ledger.ErrNotFound, "a link works once")
}
