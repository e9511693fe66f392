package docker

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAQueueBoundsItsWorkersButNoneHoldsItForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began := make(queue, 2), time.Now()
		var started [5]time.Duration
		var wg sync.WaitGroup
		for i, takes := range []time.Duration{time.Hour, time.Second, time.Hour, time.Hour, 0} {
			wg.Go(func() {
				assert.NoError(t, q.do(t.Context(), time.Minute, func() error { started[i] = time.Since(began); time.Sleep(takes); return nil }))
			})
			synctest.Wait()
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, q.do(impatient, time.Minute, func() error { return nil }), context.DeadlineExceeded)
		wg.Wait()
		assert.Equal(t, [5]time.Duration{0, 0, time.Second, time.Minute, time.Minute + time.Second}, started)
	})
}
