// Command sluiced runs releases: it is the Temporal worker, the HTTP API and the release pages.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"sluice/internal/buildinfo"
	"sluice/internal/config"
)

const exitUsage = 2

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// Cobra reports a mistake on the command line before it calls this hook.
	cmd, status := command(), exitUsage
	cmd.PersistentPreRun = func(*cobra.Command, []string) { status = 1 }
	err := cmd.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sluiced:", err)
		os.Exit(status)
	}
}

// settings is where the configuration comes from: flags override variables, and those the file.
type settings struct {
	path, listen, dataDir string
}

func (s *settings) load() (*config.Config, error) {
	cfg, err := config.Load(s.path)
	if err != nil {
		return nil, err
	}
	cfg.API.Listen, cfg.DataDir = cmp.Or(s.listen, cfg.API.Listen), cmp.Or(s.dataDir, cfg.DataDir)
	return cfg, nil
}

func command() *cobra.Command {
	s := &settings{}
	cmd := &cobra.Command{
		Use:   "sluiced",
		Short: "Run canary releases on Docker",
		Long: `Run canary releases on Docker.

It may be stopped at any time: traffic does not pass through it, and releases resume when it is
back. SIGHUP reloads the configuration file.`,
		Version: buildinfo.Version, Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), s) },
	}
	cmd.PersistentFlags().StringVar(&s.path, "config", config.DefaultFile(), "configuration `file`")
	cmd.PersistentFlags().StringVar(&s.dataDir, "data-dir", "",
		"`directory` for the ledger, tokens and Temporal's state (default "+config.Default().DataDir+")")
	cmd.Flags().StringVar(&s.listen, "listen", "", "`address` for the API and pages (default "+config.Default().API.Listen+")")
	cmd.AddCommand(initCommand(s), checkCommand(s), moveLedgerCommand(s))
	return cmd
}
