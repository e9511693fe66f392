package cli

import (
	"github.com/spf13/cobra"

	"sluice/internal/release"
)

func (a *app) rollbackCommand() *cobra.Command {
	l := launch{Request: release.Request{Rollback: true}}
	cmd := &cobra.Command{
		Use:   "rollback SERVICE",
		Short: "Bring back the previous version, without a bake",
		Long: `Bring back the previous image and variables. This takes over from a running release, waits
only for readiness, and blocks the version it removes. To stop a canary, use abort.`,
		Example:           `  sluice rollback checkout --reason "orders are charged twice"`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeService,
		RunE: func(cmd *cobra.Command, args []string) error {
			l.Service = args[0]
			return a.launch(cmd.Context(), l)
		},
	}
	l.addFlags(cmd)
	cmd.Flags().BoolVar(&l.NoBlock, "no-block", false, "leave the removed version unblocked")
	return cmd
}
