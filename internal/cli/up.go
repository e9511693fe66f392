package cli

import (
	"github.com/spf13/cobra"
)

func (a *app) upCommand() *cobra.Command {
	var l launch
	cmd := &cobra.Command{
		Use:   "up SERVICE",
		Short: "Release what the service's Compose files now describe, through a canary",
		Long: `Release what the service's Compose files now describe: its image or build, variables, mounts,
command and port. Edit the files on the Docker host, and run this in place of "compose up".
A rollback brings the earlier settings back. The exit codes are those of "sluice release".`,
		Example: `  sluice up web
  sluice up web --dry-run`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeService,
		RunE: func(cmd *cobra.Command, args []string) error {
			l.Service, l.Up = args[0], true
			describeActionsRun(&l.Request)
			return a.launch(cmd.Context(), l)
		},
	}
	l.addFlags(cmd)
	l.addVersionFlags(cmd)
	return cmd
}
