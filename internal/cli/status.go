package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/release"
	"sluice/internal/server/api"
)

func (a *app) statusCommand() *cobra.Command {
	var html, preview bool
	cmd := &cobra.Command{
		Use:   "status [SERVICE|RELEASE]",
		Short: "Show every service, or one release in full",
		Example: `  sluice status
  sluice status checkout
  sluice status checkout --html > release.html
  curl -H "$(sluice status checkout --preview)" https://shop.example.com/`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeService,
		RunE: a.connected(func(ctx context.Context, c *api.Client, args []string) error {
			switch target := optional(args, 0); {
			case html && a.json:
				return usageError(errors.New("choose either --html or --json"))
			case preview:
				return a.showPreview(ctx, c, target)
			case html:
				return a.savePage(ctx, c, target)
			case target == "":
				return a.showServices(ctx, c)
			default:
				return a.showRelease(ctx, c, target)
			}
		}),
	}
	cmd.Flags().BoolVar(&html, "html", false, "print the page as one self-contained file")
	cmd.Flags().BoolVar(&preview, "preview", false, "print the request header that reaches the canary at any weight")
	cmd.MarkFlagsMutuallyExclusive("html", "preview")
	return cmd
}

func (a *app) showPreview(ctx context.Context, c *api.Client, target string) error {
	if target == "" {
		return usageError(errors.New("--preview needs a service or a release"))
	}
	preview, err := c.Preview(ctx, target)
	if err != nil {
		return err
	}
	return a.print(preview, func() { a.say("%s: %s", preview.Header, preview.Value) })
}

func (a *app) savePage(ctx context.Context, c *api.Client, target string) (err error) {
	var page []byte
	if target == "" {
		page, err = c.Overview(ctx)
	} else {
		page, err = c.Page(ctx, target)
	}
	if err == nil {
		_, err = a.out.Write(page)
	}
	return err
}

func (a *app) showServices(ctx context.Context, c *api.Client) error {
	services, err := c.Services(ctx)
	if err != nil {
		return err
	}
	return a.print(services, func() { a.serviceTable(services) })
}

func (a *app) serviceTable(services []api.Service) {
	var rows [][]string
	for _, s := range services {
		row := []string{s.Name, s.Live.Name, strconv.Itoa(s.Blocks), "", "", ""}
		if r := s.Release; r != nil {
			copy(row[3:], []string{r.Label(), r.State(), moment(r.StartedAt)})
		}
		rows = append(rows, row)
	}
	a.table([]string{"SERVICE", "LIVE", "BLOCKED", "LAST RELEASE", "STATE", "STARTED"}, rows)
	for _, s := range services {
		if s.Drift != "" {
			a.say("warning: %s has drifted: %s", s.Name, s.Drift)
		}
	}
}

func (a *app) showRelease(ctx context.Context, c *api.Client, target string) error {
	r, err := c.Release(ctx, target, 0, 0)
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Status == http.StatusNotFound {
		// A service that has had no release still has a status.
		services, _ := c.Services(ctx)
		if i := slices.IndexFunc(services, func(s api.Service) bool { return s.Name == target }); i >= 0 {
			return a.print(services[i], func() { a.serviceTable(services[i : i+1]) })
		}
	}
	if err != nil {
		return err
	}
	return a.print(r, func() {
		s := newStyles(a.out)
		lines := append(s.panel(r.Release, time.Now()), "")
		for _, event := range r.Events {
			if event.Kind != release.EventEnded {
				lines = append(lines, s.event(event))
			}
		}
		if r.Phase == release.Ended {
			lines = append(lines, s.verdict(r.Release))
		}
		fmt.Fprintln(a.out, strings.Join(lines, "\n"))
		a.say("%s", r.URL)
	})
}
