package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/plain"
	"sluice/internal/server/api"
)

func (a *app) reviewCommand() *cobra.Command {
	var period string
	cmd := &cobra.Command{
		Use:   "review [SERVICE]",
		Short: "Show how the gates have behaved: firings, false alarms and silence",
		Long: `List the gates' firings with both arms' raw counts, set the false alarms (see unblock
--false-alarm) against the number to expect, and name the services whose gates have not fired
for six months.`,
		Example:           "  sluice review\n  sluice review checkout --since 2026-01-01",
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeService,
		RunE: a.connected(func(ctx context.Context, c *api.Client, args []string) error {
			since, err := parseSince(period, time.Now())
			if err != nil {
				return usageError(err)
			}
			review, err := c.Review(ctx, optional(args, 0), since)
			if err != nil {
				return err
			}
			return a.print(review, func() { a.printReview(review) })
		}),
	}
	cmd.Flags().StringVar(&period, "since", "90d", "start of the period: days (30d), a duration (12h) or a date (2026-01-01)")
	return cmd
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if date, err := time.ParseInLocation(time.DateOnly, text, time.Local); err == nil {
		return date, nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if span, err := time.ParseDuration(text); err == nil && span >= 0 {
		return now.Add(-span), nil
	}
	return now, fmt.Errorf("--since %q is not a number of days (30d), a duration (12h) or a date (2026-01-01)", text)
}

func (a *app) printReview(review api.Review) {
	a.say("Since %s", moment(review.Since))
	a.say("  Releases that took traffic: %d", review.Releases)
	a.say("  Firings:                    %d", len(review.Firings))
	a.say("  Marked as false alarms:     %d (chance alone explains up to %s on average)", review.FalseAlarms, plain.Number(review.Expected))
	if len(review.Firings) > 0 {
		var rows [][]string
		for _, f := range review.Firings {
			mark := ""
			if f.FalseAlarm {
				mark = "yes"
			}
			g := f.Gate
			rows = append(rows, []string{
				moment(f.At), f.Service, f.Version, g.Name, string(g.Action), counts(g.Canary), counts(g.Baseline), mark, f.Release,
			})
		}
		a.say("")
		a.table([]string{"WHEN", "SERVICE", "VERSION", "GATE", "ACTION", "CANARY", "BASELINE", "FALSE ALARM", "RELEASE"}, rows)
	}
	if len(review.Silent) > 0 {
		a.say("")
		a.say("No gate has fired for six months. Check that these still can, with sluice plan SERVICE:")
		for _, silent := range review.Silent {
			a.say("  %s, since %s", silent.Service, silent.Since.Local().Format(time.DateOnly))
		}
	}
}
