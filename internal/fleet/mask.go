package fleet

import (
	"context"

	"sluice/internal/gateway/api"
)

// Mask takes out of an app's log the credentials that replays may have left in it. Only the gateways know those,
// so the log is withheld if one does not answer.
func (f *Fleet) Mask(ctx context.Context, service string, routing api.Service, log string) string {
	if !routing.Replay.On() || log == "" {
		return log
	}
	for _, g := range f.gateways {
		var err error
		if log, err = g.Mask(ctx, service, log); err != nil {
			return "(withheld, since a gateway could not say what it has replayed)"
		}
	}
	return log
}
