package upkeep

import (
	"context"
	"log/slog"
	"time"

	"sluice/internal/config"
	"sluice/internal/ledger"
	"sluice/internal/timespan"
)

// Expire applies the ledger's retention, at once and then at least every hour, until ctx ends.
func Expire(ctx context.Context, l *ledger.Ledger, settings func() *config.Config) {
	for {
		retention := settings().Ledger.RetentionTime()
		expired, err := l.Expire(ctx, time.Now().Add(-retention))
		if err != nil && ctx.Err() == nil {
			slog.Warn("cannot apply the ledger's retention", "error", err)
		} else if expired > 0 {
			slog.Info("dropped the details of old releases", "releases", expired, "retention", timespan.Duration(retention))
		}
		if timespan.Sleep(ctx, min(time.Hour, max(retention/10, time.Second))) != nil {
			return
		}
	}
}
