// Package cli is the sluice command: one file per verb, all clients of sluiced's API.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/buildinfo"
	"sluice/internal/plain"
	"sluice/internal/server/api"
)

// The exit codes that are not a release's outcome.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// app is what the verbs share.
type app struct {
	out, errOut io.Writer
	json        bool
	url         string
}

// exitError ends the program with a code of its own, and prints err if there is one.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprintf("exit status %d: %v", e.code, e.err) }

// usageError marks err as a mistake on the command line.
func usageError(err error) error { return exitError{exitUsage, err} }

// Run carries out one command line and returns its exit code.
func Run(ctx context.Context, args []string, out, errOut io.Writer) int {
	a := &app{out: out, errOut: errOut}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra reads os.Args when given nil
	root.SetOut(out)
	root.SetErr(errOut)
	// Cobra's own errors, all about the command line, come before this hook.
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		parsed = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exit := classify(ctx, err, parsed)
	if exit.err != nil {
		a.complain(exit.err)
	}
	if exit.code == exitUsage {
		fmt.Fprintf(errOut, "See '%s --help'.\n", cmd.CommandPath())
	}
	return exit.code
}

func classify(ctx context.Context, err error, parsed bool) exitError {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit
	}
	if ctx.Err() != nil {
		return exitError{code: exitInterrupted}
	}
	if refusal, ok := errors.AsType[*api.Error](err); !parsed || ok && refusal.Status == http.StatusBadRequest {
		return exitError{exitUsage, err}
	}
	return exitError{exitFailure, err}
}

func (a *app) complain(err error) {
	fmt.Fprintln(a.errOut, "sluice:", strings.Join(strings.Fields(plain.Line(err.Error())), " "))
	if a.json {
		_ = a.printJSON(api.Error{Message: err.Error()}) // the message has already gone to stderr
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sluice",
		Short: "Canary releases for Docker and Compose hosts",
		Long: `Sluice starts a canary beside your running containers, gives it a share of live traffic,
compares the two, and promotes it or rolls it back.

SLUICE_URL and SLUICE_TOKEN (or SLUICE_TOKEN_FILE) say how to reach sluiced. On its own host
they are found by themselves. SLUICE_CA_FILE names a private certificate authority.`,
		Example: `  sluice release checkout registry.example.com/shop/checkout:1.4.0
  sluice status
  sluice abort checkout --reason "payments look wrong"`,
		Version:       buildinfo.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	root.PersistentFlags().StringVar(&a.url, "url", "", "address of sluiced (default $SLUICE_URL)")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Release:", a.releaseCommand(), a.rehearseCommand(), a.upCommand(), a.rollbackCommand(), a.statusCommand(), a.watchCommand())
	group("Steer a running release:", a.signalCommands()...)
	group("Look back:", a.historyCommand(), a.routesCommand(), a.blockedCommand(), a.blockCommand(), a.unblockCommand(), a.reviewCommand())
	group("Set up:", a.planCommand(), a.doctorCommand(), a.loginCommand(), a.forgetCommand())
	return root
}

// addRecordFlags adds the flags of every verb that leaves a record.
func addRecordFlags(cmd *cobra.Command, reason, actor *string) {
	cmd.Flags().StringVar(reason, "reason", "", "why, for the record")
	cmd.Flags().StringVar(actor, "actor", "", "who is asking, recorded after the token's name")
}

// takes checks the number of arguments, and answers a wrong one with the verb's usage line.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		for _, arg := range args {
			if strings.Trim(arg, ". ") == "" {
				return fmt.Errorf("argument %q names nothing; is a shell variable unset?", arg)
			}
		}
		return nil
	}
}

// optional returns the argument at i, or "" if there is none.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
