package cli

import "github.com/spf13/cobra"

func (a *app) rehearseCommand() *cobra.Command {
	cmd := a.imageCommand(true)
	cmd.Use = "rehearse SERVICE [IMAGE]"
	cmd.Short = "Try a version on replayed requests, with no user and no release"
	cmd.Long = `Start a version at weight 0, replay the service's recent reads to it and to the live version, and
remove it again. The service must have replay: true. Nothing is migrated, blocked or reported to GitHub.

Exit codes: 0 nothing differs, 3 it fails or answers differently, 4 refused, 5 nothing could be replayed,
1 failed or cancelled, 2 a mistake on the command line.`
	cmd.Example = "  sluice rehearse checkout registry.example.com/shop/checkout:pr-512"
	for _, flag := range []string{"ref", "repository", "deployment-id", "migration"} {
		_ = cmd.Flags().MarkHidden(flag) // each exists
	}
	return cmd
}
