package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/gateway/route"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

// launch is what release and rollback share: a request and how to carry it out.
type launch struct {
	release.Request
	detach, dryRun bool
}

func (l *launch) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&l.detach, "detach", false, "print the release's ID and return at once")
	flags.BoolVar(&l.dryRun, "dry-run", false, "run the preflight checks and change nothing")
	addRecordFlags(cmd, &l.Reason, &l.Actor)
	cmd.MarkFlagsMutuallyExclusive("detach", "dry-run")
}

func (a *app) releaseCommand() *cobra.Command {
	cmd := a.imageCommand(false)
	cmd.Use = "release SERVICE [IMAGE]"
	cmd.Short = "Release a version through a canary, and follow it to its end"
	cmd.Long = `Release a version through a canary, and follow it to its end. The release runs in sluiced:
stopping this command does not stop it, and repeating the command attaches to it.

Exit codes: 0 promoted or unchanged, 3 rolled back, 4 refused, 5 inconclusive,
1 failed or cancelled, 2 a mistake on the command line.`
	cmd.Example = `  sluice release checkout registry.example.com/shop/checkout:1.4.0
  sluice release checkout shop/checkout:1.4.0 --plan progressive --detach
  sluice release chat --env PROMPT_VERSION=v7`
	return cmd
}

// imageCommand is what release and rehearse share: a service, and an image or variables.
func (a *app) imageCommand(rehearse bool) *cobra.Command {
	l := launch{Request: release.Request{Rehearse: rehearse}}
	var env []string
	cmd := &cobra.Command{
		Args:              takes(1, 2),
		ValidArgsFunction: a.completeService,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			l.Service, l.Image = args[0], optional(args, 1)
			if l.Env, err = parseVariables(env); err != nil {
				return usageError(err)
			}
			describeActionsRun(&l.Request)
			return a.launch(cmd.Context(), l)
		},
	}
	l.addFlags(cmd)
	l.addVersionFlags(cmd)
	cmd.Flags().StringArrayVarP(&env, "env", "e", nil, "change a variable, as `NAME=VALUE`; may be repeated")
	return cmd
}

// addVersionFlags adds those of a request for a new version, which a rollback is not.
func (l *launch) addVersionFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&l.Version, "version", "", "the version's name (default: the image's tag)")
	flags.StringVar(&l.Plan, "plan", "", "the plan to follow (default: the service's)")
	flags.StringVar(&l.Ref, "ref", "", "branch, tag or commit of the GitHub deployment (default under Actions: the commit)")
	flags.StringVar(&l.Repository, "repository", "", "GitHub repository as `OWNER/NAME`, if the service names none")
	flags.Int64Var(&l.DeploymentID, "deployment-id", 0, "report to this GitHub deployment, and create none")
	flags.StringVar((*string)(&l.Migration), "migration", "", "declare a schema change: compatible or breaking")
	const changesUsage = "a `ROUTE` whose responses are meant to change, such as \"POST /checkout\"; may be repeated"
	flags.Func("changes", changesUsage, func(pattern string) error {
		l.Changes = append(l.Changes, route.Pattern(pattern))
		return nil
	})
	flags.StringVar((*string)(&l.IfBusy), "if-busy", "", "while another release runs: wait (default), fail or replace")
}

func parseVariables(pairs []string) (map[string]string, error) {
	env := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("--env %.60q has no value: write NAME=VALUE", pair)
		}
		env[name] = value
	}
	return env, nil
}

func (a *app) launch(ctx context.Context, l launch) error {
	if err := l.Validate(); err != nil {
		return usageError(err)
	}
	c, err := a.client()
	if err != nil {
		return err
	}
	if l.dryRun {
		findings, err := c.DryRun(ctx, l.Request)
		if err != nil {
			return asRefusal(err)
		}
		return a.printFindings(findings, release.Refused.ExitCode())
	}
	started, err := c.Start(ctx, l.Request)
	if err != nil {
		return asRefusal(err)
	}
	if l.detach {
		a.reportToActions(started)
		return a.print(started, func() {
			a.say("%s", started.ID)
			say(a.errOut, "%s. To follow it: sluice watch %s", opening(started), started.ID)
		})
	}
	return a.follow(ctx, c, started)
}

// asRefusal gives a request that sluiced turned away the exit code of a refused release.
func asRefusal(err error) error {
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Status == http.StatusUnprocessableEntity {
		return exitError{release.Refused.ExitCode(), err}
	}
	return err
}
