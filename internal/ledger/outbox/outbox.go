// Package outbox carries the ledger's events to GitHub and the notifiers. A release only writes to
// the ledger, so no sink can delay it. Each sink gets a service's events in order, at least once.
package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"sluice/internal/ledger"
	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

const (
	pollEvery = 200 * time.Millisecond
	// lease is how long a crashed replica keeps a delivery from the others. A live one extends it.
	lease          = 5 * time.Second
	attemptTimeout = 30 * time.Second
	firstRetry     = 250 * time.Millisecond
	slowestRetry   = time.Minute
	// retryFor outlasts a long weekend, and keeps a sink that is gone for good from filling the ledger.
	retryFor = 7 * 24 * time.Hour
)

// Sink takes events. A plain error means to try again.
type Sink interface {
	Deliver(ctx context.Context, d ledger.Delivery) error
}

// Run delivers until the context ends. The sinks' names must be the ledger's Sinks.
func Run(ctx context.Context, l *ledger.Ledger, sinks map[string]Sink) {
	var wg sync.WaitGroup
	for name, sink := range sinks {
		wg.Go(func() { courier{l, name, sink}.run(ctx) })
	}
	wg.Wait()
}

// courier serves one sink, one call at a time, as GitHub asks of its clients.
type courier struct {
	ledger *ledger.Ledger
	name   string
	sink   Sink
}

func (c courier) run(ctx context.Context) {
	for ctx.Err() == nil {
		rest, err := c.next(ctx)
		if errors.Is(err, ledger.ErrNotFound) {
			rest = pollEvery
		} else if err != nil && ctx.Err() == nil {
			slog.Warn("the outbox cannot use the ledger", "sink", c.name, "error", err)
			rest = lease
		}
		_ = timespan.Sleep(ctx, rest) // the loop ends with the context
	}
}

// next makes one attempt, and returns how long the sink must be left alone.
func (c courier) next(ctx context.Context) (time.Duration, error) {
	d, err := c.ledger.Claim(ctx, c.name, lease)
	if err != nil {
		return 0, err
	}
	failure := c.attempt(ctx, d)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease) // a shutdown still records the attempt
	defer cancel()
	if failure == nil {
		return 0, c.ledger.Delivered(ctx, d)
	}
	slog.Warn("an event was not delivered", "sink", c.name, "release", d.Release.ID, "attempt", d.Attempts, "error", failure)
	if !Retries(failure) || time.Since(d.Event.At) > retryFor {
		message := plain.Clip(fmt.Sprintf("%s was not updated: %v", c.name, failure), release.MaxText)
		warning := release.Event{Kind: release.EventWarning, Message: message}
		if err := c.ledger.Record(ctx, d.Release, ledger.Entry{Once: "undelivered " + c.name, Event: warning}); err != nil {
			return 0, err
		}
		return 0, c.ledger.Delivered(ctx, d)
	}
	if limit, ok := errors.AsType[limited](failure); ok {
		return limit.wait, c.ledger.Postpone(ctx, d, limit.wait)
	}
	return 0, c.ledger.Postpone(ctx, d, min(firstRetry<<min(d.Attempts-1, 10), slowestRetry))
}

// attempt calls the sink, and keeps the claim alive meanwhile.
func (c courier) attempt(ctx context.Context, d ledger.Delivery) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- c.sink.Deliver(ctx, d) }()
	for renew := time.Tick(lease / 4); ; {
		select {
		case err := <-done:
			return err
		case <-renew:
			if c.ledger.Postpone(ctx, d, lease) != nil {
				cancel() // another replica may be about to take it
			}
		}
	}
}
