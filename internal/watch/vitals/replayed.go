package vitals

import (
	"context"
	"slices"
	"strings"

	"sluice/internal/gate/logline"
	"sluice/internal/rollout"
)

// withoutReplayed masks what an app's errors repeat of replayed requests. It drops the events that it cannot mask.
func withoutReplayed(ctx context.Context, j rollout.Job, events []logline.Event) (masked []logline.Event) {
	if !j.Settings.Routing.Replay.On() {
		return events
	}
	const batchSize, separator = 32, "\x00"
	for batch := range slices.Chunk(events, batchSize) {
		var texts []string
		for _, e := range batch {
			for _, text := range []string{e.Kind, e.Message, e.Quote} {
				texts = append(texts, strings.ReplaceAll(text, separator, " "))
			}
		}
		parts := strings.Split(j.Fleet.Mask(ctx, j.Service, j.Settings.Routing, strings.Join(texts, separator)), separator)
		if len(parts) != len(texts) {
			break
		}
		for e := range slices.Chunk(parts, 3) {
			masked = append(masked, logline.Event{Kind: e[0], Message: e[1], Quote: e[2]})
		}
	}
	return masked
}
