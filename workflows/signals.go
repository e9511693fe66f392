package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"sluice/internal/bake"
	"sluice/internal/release"
)

var signalHelp = map[release.Signal]string{
	release.SignalAbort:   `Stop the canary and block its version. Optional: {"reason": "...", "noBlock": true}`,
	release.SignalPromote: "Skip the remaining steps",
	release.SignalApprove: "Let the next step begin",
	release.SignalPause:   "Stop the bake's clock. The gates stay armed",
	release.SignalResume:  "Go on after a pause",
	release.SignalWeight:  `Set the canary's share for this step: {"percent": 25}`,
}

// payload is a signal's input. The SDK drops a signal that it cannot decode, so this takes any JSON.
type payload struct {
	command   release.Command
	malformed bool
}

func (p *payload) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &p.command.Reason) != nil && json.Unmarshal(data, &p.command.Percent) != nil {
		p.command = release.Command{}
		if json.Unmarshal(data, &p.command) != nil {
			p.command, p.malformed = release.Command{}, true
		}
	}
	return nil
}

func (r *run) listen() {
	selector := workflow.NewSelector(r.ctx)
	for _, signal := range release.Signals() {
		channel := workflow.GetSignalChannelWithOptions(r.ctx, string(signal),
			workflow.SignalChannelOptions{Description: signalHelp[signal]})
		selector.AddReceive(channel, func(c workflow.ReceiveChannel, _ bool) {
			var input payload
			c.ReceiveAsync(&input)
			r.steer(bake.Signal{Name: signal, Command: input.command, Malformed: input.malformed})
		})
	}
	workflow.Go(r.ctx, func(ctx workflow.Context) {
		for {
			selector.Select(ctx)
		}
	})
}
