package cli

import (
	"context"

	"github.com/spf13/cobra"

	"sluice/internal/server/api"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Check the installation, and exit 1 on a problem",
		Example: "  sluice doctor",
		Args:    takes(0, 0),
		RunE: a.connected(func(ctx context.Context, c *api.Client, _ []string) error {
			findings, err := c.Doctor(ctx)
			if err != nil {
				return err
			}
			return a.printFindings(findings, exitFailure)
		}),
	}
}
