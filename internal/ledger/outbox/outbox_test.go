package outbox_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/ledger"
	"sluice/internal/ledger/outbox"
	"sluice/internal/release"
)

type sink func(ledger.Delivery) error

func (s sink) Deliver(_ context.Context, d ledger.Delivery) error { return s(d) }

func TestReplicasKeepEachServiceInOrderPastOneThatIsStuck(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	l, err := ledger.OpenSQLite(ctx, filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	defer l.Close()
	l.SetSinks("flaky", "down")
	for _, service := range []string{"stuck", "a", "b"} {
		r, err := l.Open(ctx, service, service, release.Request{Service: service})
		require.NoError(t, err)
		for i := range 5 {
			require.NoError(t, l.Record(ctx, r, ledger.Entry{Once: fmt.Sprint(i), Event: release.Event{Kind: release.EventNote}}))
		}
	}
	taken := make(chan ledger.Delivery, 100)
	sinks := map[string]outbox.Sink{
		"down": sink(func(ledger.Delivery) error { return errors.New("down") }),
		"flaky": sink(func(d ledger.Delivery) error {
			if d.Release.Service == "stuck" || d.Event.Seq%3 == 0 && d.Attempts == 1 {
				return errors.New("not now")
			}
			taken <- d
			return nil
		}),
	}
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() { outbox.Run(ctx, l, sinks) })
	}
	got := map[string][]int64{}
	for range 12 {
		d := <-taken
		got[d.Release.Service] = append(got[d.Release.Service], d.Event.Seq)
	}
	stop()
	wg.Wait()
	assert.Equal(t, map[string][]int64{"a": {1, 2, 3, 4, 5, 6}, "b": {1, 2, 3, 4, 5, 6}}, got)
	waiting, err := l.Backlog(t.Context(), "down")
	require.NoError(t, err)
	assert.EqualValues(t, 18, waiting)
}

func TestRetryAfterPrefersTheHeaderThenTheResetThenAMinute(t *testing.T) {
	reset := fmt.Sprint(time.Now().Add(time.Hour).Unix())
	assert.Equal(t, 7*time.Second, outbox.RetryAfter(http.Header{"Retry-After": {"7"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {reset}}))
	assert.InDelta(t, 60, outbox.RetryAfter(http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {reset}}).Minutes(), 1)
	assert.Equal(t, time.Minute, outbox.RetryAfter(http.Header{"X-Ratelimit-Remaining": {"9"}, "X-Ratelimit-Reset": {reset}}))
}
