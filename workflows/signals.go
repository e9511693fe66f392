package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"sluice/activities"
	"sluice/internal/plain"
	"sluice/internal/release"
)

// steering is where the bake stands, and what operators have asked of it.
type steering struct {
	stage stage
	// compared is the last stage at which both arms had traffic.
	compared stage
	sequence int64

	round, restarts, fallBacks int
	passed                     bool

	// signals counts those that were obeyed, so that a watch can tell when it is out of date.
	signals, resumes           int
	paused, approved, skipping bool
	weight                     *float64
	abort                      *release.Ending
}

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
	command release.Command
	err     error
}

func (p *payload) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &p.command.Reason) != nil && json.Unmarshal(data, &p.command.Percent) != nil {
		p.command = release.Command{}
		if json.Unmarshal(data, &p.command) != nil {
			p.command, p.err = release.Command{}, errors.New(`its input is not of the form {"reason": "..."}`)
		}
	}
	return nil
}

func (r *run) listen() {
	selector := workflow.NewSelector(r.ctx)
	for _, signal := range release.Signals() {
		channel := workflow.GetSignalChannelWithOptions(r.ctx, string(signal), workflow.SignalChannelOptions{Description: signalHelp[signal]})
		selector.AddReceive(channel, func(c workflow.ReceiveChannel, _ bool) {
			var input payload
			c.ReceiveAsync(&input)
			r.receive(signal, input)
		})
	}
	workflow.Go(r.ctx, func(ctx workflow.Context) {
		for {
			selector.Select(ctx)
		}
	})
}

func (r *run) receive(signal release.Signal, input payload) {
	c := input.command
	fault := cmp.Or(input.err, c.Validate(signal))
	if signal == release.SignalAbort { // a slip in the payload must not keep a bad canary serving
		c.Actor, c.Reason, fault = plain.Clip(c.Actor, release.MaxText/4), plain.Clip(c.Reason, release.MaxText), nil
	}
	c.Actor = cmp.Or(c.Actor, "temporal")
	if err := cmp.Or(fault, r.Accepts(signal)); err != nil {
		r.record(activities.Entry{Kind: release.EventIgnored, Message: fmt.Sprintf("%s was ignored: %v", signal, err), Actor: plain.Clip(c.Actor, release.MaxText)})
		return
	}
	r.signals++
	said := strings.TrimSuffix(fmt.Sprintf("%s by %s: %s", signal, c.Actor, c.Reason), ": ")
	kind := release.EventSignal
	switch signal {
	case release.SignalAbort:
		r.abortBy(c)
	case release.SignalPromote:
		if r.paused {
			r.resumes++
		}
		r.skipping, r.paused, r.approved = true, false, true
	case release.SignalApprove:
		r.approved = true
	case release.SignalPause:
		r.paused, kind = true, release.EventPaused
	case release.SignalResume:
		r.paused, kind = false, release.EventResumed
		r.resumes++
	case release.SignalWeight:
		r.weight = c.Percent
	}
	if signal == release.SignalAbort || signal == release.SignalWeight {
		r.record(activities.Entry{Kind: kind, Message: said, Actor: c.Actor})
	} else {
		r.announce(r.phaseIn(r.stage), kind, said, c.Actor)
	}
}

func (r *run) abortBy(c release.Command) {
	if r.abort != nil {
		return
	}
	r.abort = release.Aborted(c)
	// An automatic stop may be waiting for a baseline to come back. An operator's need not.
	if r.Phase == release.Aborting && r.started {
		t := task{summary: "Stop the canary's traffic, even with no baseline", attempts: 1}
		workflow.ExecuteActivity(t.on(r.ctx), act.StopTraffic, activities.Closing{Ref: r.ref, Ending: *r.abort})
	}
}
