package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/docker"
	"sluice/internal/onboard"
)

func initCommand(s *settings) *cobra.Command {
	var project string
	proposal := &onboard.Proposal{}
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write sluice.yaml and tokens for the containers that are running",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if _, err := os.Stat(s.path); err == nil {
				return fmt.Errorf("%s exists already. Move it away, or name another file with --config", s.path)
			}
			if proposal.Services, err = discover(cmd.Context(), project, proposal.InCompose); err != nil {
				return err
			}
			return initialise(cmd.Context(), s, proposal, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&project, "project", "", "look only at this Compose `project`")
	cmd.Flags().BoolVar(&proposal.InCompose, "in-compose", false, "run the gateway as a service of the Compose project, so that other containers can call through it")
	return cmd
}

func discover(ctx context.Context, project string, inCompose bool) ([]onboard.Service, error) {
	engine, err := docker.Connect(config.LocalHost, config.DockerHost{})
	if err != nil {
		return nil, err
	}
	defer engine.Close()
	running, err := engine.Running(ctx)
	if err != nil {
		return nil, err
	}
	services := onboard.Discover(running, project)
	switch {
	case len(services) == 0 && project != "":
		return nil, fmt.Errorf("no container of Compose project %q is running. To list the projects: docker compose ls", project)
	case len(services) == 0:
		return nil, errors.New("no container is running. Start your services, and run this again")
	case inCompose && slices.ContainsFunc(services, func(s onboard.Service) bool { return s.Project == "" || s.Project != services[0].Project }):
		return nil, errors.New("--in-compose is for one Compose project: choose it with --project")
	}
	return services, nil
}

func initialise(ctx context.Context, s *settings, p *onboard.Proposal, out io.Writer) error {
	defaults, err := config.Load("")
	if err != nil {
		return err
	}
	if p.ConfigFile, err = filepath.Abs(s.path); err != nil {
		return err
	}
	if defaults.DataDir, err = filepath.Abs(cmp.Or(s.dataDir, defaults.DataDir)); err != nil {
		return err
	}
	p.DataDir, p.PipelineToken = defaults.DataDir, filepath.Join(defaults.DataDir, "pipeline.token")
	p.Assign(defaults, func(address string) bool {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		return err == nil && listener.Close() == nil
	})
	for _, file := range []string{defaults.AdminToken().File, defaults.GatewayToken().File, p.PipelineToken} {
		if file == "" { // a variable holds it
			continue
		}
		if err := auth.Generate(file); err != nil {
			return fmt.Errorf("%w. Choose another directory with --data-dir", err)
		}
	}
	var file bytes.Buffer
	if err := errors.Join(p.WriteConfig(&file), os.MkdirAll(filepath.Dir(p.ConfigFile), 0o755)); err != nil {
		return err
	}
	if err := os.WriteFile(p.ConfigFile, file.Bytes(), 0o644); err != nil {
		return err
	}
	return p.WriteSteps(out)
}
