package cli

import (
	"context"

	"github.com/spf13/cobra"

	"sluice/internal/server/api"
)

func (a *app) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "forget SERVICE",
		Short: "Stop managing a service, and leave nothing of Sluice's behind",
		Long: `Stop managing a service. Take it out of sluice.yaml too, or sluiced adopts it again at its next start.

The gateway stops routing to it. Its history, blocks, Compose pins and Sluice's image tags are
deleted. Its containers run on.`,
		Example: "  sluice forget checkout",
		Args:    takes(1, 1),
		RunE: a.connected(func(ctx context.Context, c *api.Client, args []string) error {
			forgotten, err := c.Forget(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(forgotten, func() {
				a.say("Forgot %s. Its containers run on, and the gateway no longer routes to them.", forgotten.Service)
				for _, note := range forgotten.Notes {
					a.say("note: %s", note)
				}
			})
		}),
	}
}
