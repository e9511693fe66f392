package cli

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/release"
	"sluice/internal/server/api"
)

// startTimeout is how long doctor waits for sluiced, since it is often run right after starting that.
const startTimeout = 5 * time.Second

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Check the installation, and exit 1 on a problem",
		Example: "  sluice doctor",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			for began := time.Now(); ; time.Sleep(retryPause) {
				findings, err := a.diagnose(cmd.Context())
				if err == nil {
					return a.printFindings(findings, exitFailure)
				}
				starting := errors.Is(err, api.ErrUnreachable) || errors.Is(err, fs.ErrNotExist)
				if !starting || time.Since(began) > startTimeout || cmd.Context().Err() != nil {
					return err
				}
			}
		},
	}
}

func (a *app) diagnose(ctx context.Context) ([]release.Finding, error) {
	c, err := a.client()
	if err != nil {
		return nil, err
	}
	return c.Doctor(ctx)
}
