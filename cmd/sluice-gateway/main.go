// Command sluice-gateway is Sluice's reverse proxy.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"sluice/internal/buildinfo"
	"sluice/internal/config"
	"sluice/internal/gateway/admission"
	"sluice/internal/gateway/daemon"
)

const exitUsage = 2

func main() {
	// The live heap is tiny, so the collector would run every few milliseconds. Counting this
	// towards it spaces the runs out, and the untouched pages themselves cost no memory.
	ballast := make([]byte, 24<<20)
	defer runtime.KeepAlive(ballast)

	// Near a limit on memory, collecting more often is better than being killed.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(admission.Memory()/10*8 + int64(len(ballast)))
	}

	cmd, status := command(), exitUsage
	cmd.PreRun = func(*cobra.Command, []string) { status = 1 }
	if err := cmd.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "sluice-gateway:", err)
		os.Exit(status) //nolint:gocritic // the ballast needs no cleaning up
	}
}

func command() *cobra.Command {
	defaults := config.Default()
	cmd := &cobra.Command{
		Use:   "sluice-gateway",
		Short: "Route traffic between the versions of each service, and stop a canary that fails",
		Long: `Route traffic between the versions of each service, and stop a canary that fails.

The admin listener takes the token in SLUICE_GATEWAY_TOKEN, or else the one generated into
gateway.token in the data directory. SIGHUP reloads the configuration. SIGUSR2 hands over to a
new binary without dropping a connection.`,
		Version: buildinfo.Version, Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
	}
	flags := cmd.Flags()
	path := flags.String("config", os.Getenv("SLUICE_CONFIG"), "configuration `file`, the same one that sluiced reads")
	flags.String("listen", defaults.Gateway.Listen, "`address` for traffic")
	flags.String("admin-listen", defaults.Gateway.AdminListen, "`address` for the admin API and metrics")
	flags.String("data-dir", defaults.DataDir, "`directory` for the gateway's state")

	cmd.RunE = func(*cobra.Command, []string) error {
		return daemon.Run(func() (*config.Config, error) {
			cfg, err := config.Load(*path)
			if err != nil {
				return nil, err
			}
			for name, setting := range map[string]*string{"listen": &cfg.Gateway.Listen, "admin-listen": &cfg.Gateway.AdminListen, "data-dir": &cfg.DataDir} {
				if flag := flags.Lookup(name); flag.Changed {
					*setting = flag.Value.String()
				}
			}
			return cfg, cfg.Gateway.Validate()
		})
	}
	return cmd
}
