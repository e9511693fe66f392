package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/onboard"
	"sluice/internal/outside/docker"
)

func initCommand(s *settings) *cobra.Command {
	var project string
	p := &onboard.Proposal{GatewayProgram: gatewayProgram(), Packaged: exists(onboard.PackagedImage)}
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write sluice.yaml and tokens for the containers that are running",
		Long: `Write sluice.yaml and tokens for the containers that are running, and print the steps that put them to work.

If the file exists, it is left alone, and the services that it lacks are printed instead.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := discover(cmd.Context(), p, project, cmd.Flags().Changed("in-compose")); err != nil {
				return err
			}
			// After the package was installed, root's configuration belongs where the units look for it.
			if p.Packaged && os.Geteuid() == 0 && s.path == "sluice.yaml" && !cmd.Flags().Changed("config") && !exists(s.path) {
				s.path = onboard.UnitConfig
			}
			if err := initialise(cmd.Context(), s, p); err != nil {
				return err
			}
			return p.WriteSteps(cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&project, "project", "", "look only at this Compose `project`")
	cmd.Flags().BoolVar(&p.InCompose, "in-compose", false,
		"run the gateway as a service of the Compose project, where other containers can call it (default with a front proxy)")
	return cmd
}

// discover finds the services, and the gateway's place among them unless the owner has chosen it.
func discover(ctx context.Context, p *onboard.Proposal, project string, placed bool) error {
	engine, err := docker.Connect(config.LocalHost, config.DockerHost{})
	if err != nil {
		return err
	}
	defer engine.Close()
	containers, err := onboard.Survey(ctx, engine, project)
	switch {
	case err != nil:
		return err
	case len(containers) == 0 && project != "":
		return fmt.Errorf("no container of Compose project %q is running. To list the projects: docker compose ls", project)
	case len(containers) == 0:
		return errors.New("no container is running. Start your services, and run this again")
	}
	p.Services = onboard.Discover(containers)
	if err := p.Place(placed); err != nil {
		return err
	}
	mode, err := engine.AddressMode(ctx, config.Service{})
	p.ByName = p.InCompose && mode == config.ByPublished
	return err
}

// initialise chooses the paths and addresses and, unless there is a configuration already, writes one with its tokens.
func initialise(ctx context.Context, s *settings, p *onboard.Proposal) error {
	existing := ""
	if exists(s.path) {
		existing = s.path
	}
	cfg, err := config.Load(existing)
	if err != nil {
		return err
	}
	if p.ConfigFile, err = filepath.Abs(s.path); err != nil {
		return err
	}
	if cfg.DataDir, err = filepath.Abs(cmp.Or(s.dataDir, cfg.DataDir)); err != nil {
		return err
	}
	p.DataDir, p.PipelineToken = cfg.DataDir, filepath.Join(cfg.DataDir, "pipeline.token")
	p.Elsewhere = s.path != config.DefaultFile() && !p.UnderSystemd()
	if existing != "" {
		p.AddTo(cfg)
	}
	p.Assign(cfg, func(address string) bool {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		return err == nil && listener.Close() == nil
	})
	if existing != "" {
		return nil
	}

	for _, file := range []string{cfg.AdminToken().File, cfg.GatewayToken().File, p.PipelineToken} {
		if file == "" { // a variable holds it
			continue
		}
		if err := auth.Generate(file); err != nil {
			return fmt.Errorf("%w. Choose another directory with --data-dir", err)
		}
	}
	content, err := p.Config()
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(p.ConfigFile), 0o755)); err != nil {
		return err
	}
	return os.WriteFile(p.ConfigFile, content, 0o644)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// gatewayProgram finds the sluice-gateway that was installed with this program, if a container could run it.
func gatewayProgram() string {
	self, err := os.Executable()
	if err != nil || runtime.GOOS != "linux" {
		return ""
	}
	program := filepath.Join(filepath.Dir(self), "sluice-gateway")
	if info, err := os.Lstat(program); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return program
}
