package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/release"
	"sluice/internal/server/api"
)

// answerWait is how long a verb waits to hear what the release made of its signal.
const answerWait = 5 * time.Second

var signalHelp = map[release.Signal]string{
	release.SignalAbort:   "Take the canary's traffic away, stop it and block its version",
	release.SignalPromote: "Skip the remaining steps and promote the canary",
	release.SignalApprove: "Let a release that awaits approval go on",
	release.SignalPause:   "Hold a release at its present share, with the gates armed",
	release.SignalResume:  "Let a paused release go on",
	release.SignalWeight:  "Set the canary's share of traffic by hand",
}

func (a *app) signalCommands() (commands []*cobra.Command) {
	for _, signal := range release.Signals() {
		commands = append(commands, a.signalCommand(signal))
	}
	return commands
}

func (a *app) signalCommand(signal release.Signal) *cobra.Command {
	var command release.Command
	cmd := &cobra.Command{
		Use:               string(signal) + " SERVICE|RELEASE",
		Short:             signalHelp[signal],
		Example:           fmt.Sprintf(`  sluice %s checkout --reason "agreed in the incident channel"`, signal),
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeService,
		RunE: func(cmd *cobra.Command, args []string) error {
			if signal == release.SignalWeight {
				percent, err := strconv.ParseFloat(strings.TrimSuffix(args[1], "%"), 64)
				command.Percent = &percent
				if err != nil || !(percent >= 0 && percent <= 100) {
					return usageError(fmt.Errorf("%q is not a percent from 0 to 100", args[1]))
				}
			}
			return a.signal(cmd.Context(), args[0], signal, command)
		},
	}
	addRecordFlags(cmd, &command.Reason, &command.Actor)
	switch signal {
	case release.SignalAbort:
		cmd.Flags().BoolVar(&command.NoBlock, "no-block", false, "leave the version unblocked")
	case release.SignalWeight:
		cmd.Use, cmd.Args, cmd.Example = cmd.Use+" PERCENT", takes(2, 2), "  sluice weight checkout 25"
	}
	return cmd
}

func (a *app) signal(ctx context.Context, target string, signal release.Signal, command release.Command) error {
	c, err := a.client()
	if err != nil {
		return err
	}
	sent, err := c.Signal(ctx, target, signal, command)
	if err != nil {
		return err
	}
	if sent.MayServe {
		return fmt.Errorf("%s, release %s: %s. Repeat the abort once every gateway answers", sent.Service, sent.Release, sent.Warning)
	}
	said := sent.Warning
	if said == "" {
		answer := awaitAnswer(ctx, c, sent)
		if answer.Kind == release.EventIgnored {
			return errors.New(answer.Message)
		}
		said = cmp.Or(answer.Message, "sent "+string(signal))
	}
	return a.print(sent, func() { a.say("%s, release %s: %s", sent.Service, sent.Release, said) })
}

// awaitAnswer returns the event that a signal caused, if one comes in time. The phase can move on between
// the API's check and the delivery, and then only the timeline tells that the signal was ignored.
func awaitAnswer(ctx context.Context, c *api.Client, sent api.Signalled) release.Event {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	for after := sent.After; ; {
		r, err := c.Release(ctx, sent.Release, after, answerWait)
		for _, event := range r.Events {
			after = event.Seq
			switch event.Kind {
			case release.EventSignal, release.EventIgnored, release.EventPaused, release.EventResumed,
				release.EventAborting, release.EventEnded:
				return event
			}
		}
		if err != nil || r.Phase == release.Ended || r.Phase == release.Aborting {
			return release.Event{}
		}
	}
}
