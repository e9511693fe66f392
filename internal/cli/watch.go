package cli

import (
	"context"

	"github.com/spf13/cobra"

	"sluice/internal/server/api"
)

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "watch SERVICE|RELEASE",
		Short:             "Follow a release to its end, and exit as release does",
		Example:           "  sluice watch checkout\n  sluice watch r3fa85f64571c",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeService,
		RunE: a.connected(func(ctx context.Context, c *api.Client, args []string) error {
			r, err := c.Release(ctx, args[0], 0, 0)
			if err != nil {
				return err
			}
			return a.follow(ctx, c, r)
		}),
	}
}
