package fleet

import (
	"context"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/timespan"
)

// Condition is what one gateway has noticed about itself.
type Condition struct {
	api.Condition
	// Gateway is the URL of its admin listener.
	Gateway string
}

// Conditions reads the condition of each gateway that answers.
func (f *Fleet) Conditions(ctx context.Context) ([]Condition, error) {
	return gather(f, func(g *api.Client) (Condition, error) {
		condition, err := g.Condition(ctx)
		return Condition{condition, g.URL}, err
	})
}

// conditionWait is how long one call waits for a gateway's news, and retryAfter the pause after a failed one.
const conditionWait, retryAfter = 30 * time.Second, 250 * time.Millisecond

// Follow reports, until ctx ends, the services that a gateway wants registered again, and each gateway's restarts.
func (f *Fleet) Follow(ctx context.Context, unconfirmed func(service string), restarted func()) {
	_ = f.each(func(g *api.Client) error {
		var last api.Condition
		for ctx.Err() == nil {
			now, err := g.AwaitCondition(ctx, last.Revision, conditionWait)
			if err != nil || now.Revision == last.Revision { // the syncs report a gateway that is down
				_ = timespan.Sleep(ctx, retryAfter)
				continue
			}
			if last.Run != "" && now.Run != last.Run {
				restarted()
			}
			for _, service := range now.Unconfirmed {
				unconfirmed(service)
			}
			last = now
		}
		return nil
	})
}
