package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/plain"
	"sluice/internal/server/api"
)

func (a *app) loginCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "login",
		Short: "Print a link that signs a browser in to the release pages and the Temporal UI",
		Long: `Print a link that signs a browser in to the release pages and the Temporal UI. The browser
gets your token's rights there for a day, or until the token is rotated.`,
		Example: `  sluice login
  xdg-open "$(sluice login)"`,
		Args: takes(0, 0),
		RunE: a.connected(func(ctx context.Context, c *api.Client, _ []string) error {
			login, err := c.Login(ctx)
			if err != nil {
				return err
			}
			return a.print(login, func() {
				a.say("%s", login.URL)
				say(a.errOut, "Open this link within %s.", plain.Span(time.Until(login.Expires).Round(time.Minute)))
			})
		}),
	}
}
