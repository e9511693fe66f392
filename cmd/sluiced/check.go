package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func checkCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Validate the configuration without calling anything",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.load()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid. Services: %d. Plans: %d. To check the live system: sluice doctor\n",
				s.path, len(cfg.Services), len(cfg.Plans))
			return err
		},
	}
}
