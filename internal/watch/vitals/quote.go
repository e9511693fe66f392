package vitals

import (
	"context"
	"fmt"
	"strings"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gate/logline"
	"sluice/internal/outside/docker"
	"sluice/internal/plain"
	"sluice/internal/rollout"
	"sluice/internal/roster"
)

const (
	// quoteTimeout is how long a verdict may wait for the lines that explain it.
	quoteTimeout             = 2 * time.Second
	mostQuotes, longestQuote = 2, 200
)

// Quote returns a clause to follow a failed gate's verdict, with the errors that only the canary has logged lately.
// It is "" if there are none, or the logs cannot be read.
func Quote(ctx context.Context, j rollout.Job, failed gate.Report) string {
	if failed.Name == gate.Logs { // it has its own
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, quoteTimeout)
	defer cancel()
	p := j.Roster.Latest(j.Service)
	old := append(roster.Fit(p.Controls), roster.Fit(p.Baseline())...)
	usual, err := recentErrors(ctx, old[:min(len(old), 2)])
	if err != nil {
		return ""
	}
	events, _ := recentErrors(ctx, p.Canaries[:min(len(p.Canaries), mostLogs)]) // those that were read still help
	groups := logline.Novel(withoutReplayed(ctx, j, events), withoutReplayed(ctx, j, usual), fixedPath(failed.Route))
	var quotes []string
	for _, g := range groups[:min(len(groups), mostQuotes)] {
		quotes = append(quotes, fmt.Sprintf("%s (%d×)", plain.Clip(plain.Line(g.Quote), longestQuote), g.Count))
	}
	if len(quotes) == 0 {
		return ""
	}
	return "; only the canary logged: " + strings.Join(quotes, "; ")
}

func recentErrors(ctx context.Context, containers []docker.Container) (events []logline.Event, err error) {
	for _, c := range containers {
		excerpt, err := c.LogAfter(ctx, time.Time{}, mostLines)
		if err != nil {
			return events, err
		}
		events = append(events, errorsOf(excerpt, span{})...)
	}
	return events, nil
}

// fixedPath is the part of a route, such as "GET /invoices/{id}", that a log line about it would hold.
func fixedPath(route string) string {
	_, path, _ := strings.Cut(route, " ")
	path, _, _ = strings.Cut(path, "{")
	return path
}
