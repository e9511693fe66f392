package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/plain"
	"sluice/internal/server/api"
)

func (a *app) historyCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:               "history [SERVICE]",
		Short:             "List releases, newest first",
		Example:           "  sluice history checkout --limit 50",
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeService,
		RunE: a.connected(func(ctx context.Context, c *api.Client, args []string) error {
			releases, err := c.History(ctx, optional(args, 0), limit)
			if err != nil {
				return err
			}
			return a.print(releases, func() {
				var rows [][]string
				for _, r := range releases {
					rows = append(rows, []string{
						r.ID, r.Service, r.Label(), r.State(), moment(r.StartedAt), plain.Span(r.Elapsed(time.Now())),
						r.Request.Actor, plain.Clip(r.Reason, cellWidth),
					})
				}
				a.table([]string{"RELEASE", "SERVICE", "VERSION", "STATE", "STARTED", "TOOK", "BY", "REASON"}, rows)
			})
		}),
	}
	cmd.Flags().IntVarP(&limit, "limit", "n", 20, "how many to list, up to 1000")
	return cmd
}
