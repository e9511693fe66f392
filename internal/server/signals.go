package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	gateway "sluice/internal/gateway/api"
	"sluice/internal/outside/temporal"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

// How long to wait for Temporal: less when the traffic has already stopped, and the signal only
// hastens what the workflow will see for itself.
const (
	signalTimeout   = 10 * time.Second
	followUpTimeout = 2 * time.Second
)

func (s *server) signal(c call) (api.Signalled, error) {
	sent := api.Signalled{Signal: release.Signal(c.PathValue("signal"))}
	if !slices.Contains(release.Signals(), sent.Signal) {
		return sent, refuse(http.StatusNotFound, "%.60q is not a signal; choose from %q", sent.Signal, release.Signals())
	}
	command, err := decode[release.Command](c)
	if err != nil {
		return sent, err
	}
	if err := command.Validate(sent.Signal); err != nil {
		return sent, badRequest(err)
	}
	command.Actor = release.Actor(c.caller.Name, command.Actor)
	trip := gateway.Trip{Actor: command.Actor, Reason: command.Reason, NoBlock: command.NoBlock}

	r, events, err := s.signalTarget(c, sent.Signal)
	if err != nil && !isRefusal(err) && sent.Signal == release.SignalAbort {
		return s.abortBlind(c, trip, err)
	}
	if err != nil {
		return sent, err
	}
	sent.Release, sent.Service = r.ID, r.Service
	if len(events) > 0 {
		sent.After = events[len(events)-1].Seq
	}
	if sent.Signal == release.SignalAbort {
		sent.Warning, err = s.abort(c.Context(), r, trip, command)
		sent.MayServe = err == nil && sent.Warning != "" && !s.stoppedEverywhere(c.Context(), r)
		return sent, err
	}
	return sent, s.send(c.Context(), r, sent.Signal, command, signalTimeout)
}

// signalTarget returns the release and its timeline, if it accepts the signal now.
func (s *server) signalTarget(c call, signal release.Signal) (r release.Release, events []release.Event, err error) {
	if r, err = s.target(c); err != nil {
		return r, nil, err
	}
	if r.Phase == release.Ended {
		return r, nil, alreadyEnded(r)
	}
	if err := r.Accepts(signal); err != nil {
		return r, nil, refuse(http.StatusConflict, "%v", err)
	}
	events, err = s.Ledger.Events(c.Context(), r.ID, 0)
	return r, events, err
}

func (s *server) send(ctx context.Context, r release.Release, signal release.Signal, command release.Command, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := s.Temporal.Signal(ctx, r.WorkflowID, r.RunID, signal, command)
	if errors.Is(err, temporal.ErrNotRunning) {
		return refuse(http.StatusConflict, "release %s cannot be signalled: %v. If it was terminated, the reconciler will clean up",
			r.ID, err)
	}
	return err
}

// abort stops the traffic first and tells the workflow second. Either is enough, and then the
// warning names the other.
func (s *server) abort(ctx context.Context, r release.Release, trip gateway.Trip, command release.Command) (warning string, err error) {
	ctx = context.WithoutCancel(ctx) // a caller who hangs up still meant it
	guard, tripErr := s.trip(ctx, r, trip)
	switch {
	case guard.State == gateway.Tripped:
		sendErr := s.send(ctx, r, release.SignalAbort, command, followUpTimeout)
		if tripErr != nil {
			return fmt.Sprintf("the canary is stopped, but not yet on every gateway: %v", errors.Join(tripErr, sendErr)), nil
		}
		if sendErr != nil && !isRefusal(sendErr) { // a refusal says that the workflow has closed already
			return fmt.Sprintf("the canary gets no more traffic, and will be removed once Temporal is back: %v", sendErr), nil
		}
		return "", nil
	case gateway.Is(tripErr, gateway.CodeCommitted):
		r.Phase = release.Promoting
		return "", refuse(http.StatusConflict, "%v", r.Accepts(release.SignalAbort))
	}
	if err := s.send(ctx, r, release.SignalAbort, command, signalTimeout); err != nil {
		return "", errors.Join(tripErr, err)
	}
	if tripErr != nil {
		warning = fmt.Sprintf("the release is told to abort, but the canary may still get traffic: %v", tripErr)
	}
	return warning, nil
}

// stoppedEverywhere reports whether every gateway answers, and none has a guard that lets the release's canary serve.
func (s *server) stoppedEverywhere(ctx context.Context, r release.Release) bool {
	guards, err := s.Fleet.Guards(ctx, r.Service, 0)
	serves := func(g gateway.GuardStatus) bool { return g.Release == r.ID && g.State != gateway.Tripped }
	return err == nil && !slices.ContainsFunc(guards, serves)
}

// trip trips the release's own guard and no other. With none armed, it returns the zero status.
func (s *server) trip(ctx context.Context, r release.Release, trip gateway.Trip) (gateway.GuardStatus, error) {
	service, err := s.Ledger.Service(ctx, r.Service)
	if err != nil || service.Holder != r.ID {
		return gateway.GuardStatus{}, err
	}
	trip.Epoch = service.Epoch
	guard, err := s.Fleet.Trip(ctx, r.Service, trip)
	if gateway.Is(err, gateway.CodeStale) || gateway.Is(err, gateway.CodeNotFound) {
		err = nil
	}
	return guard, err
}

// abortBlind stops whichever canary a service has, when the ledger cannot say which that is.
func (s *server) abortBlind(c call, trip gateway.Trip, ledgerErr error) (api.Signalled, error) {
	service := c.PathValue("target")
	if s.known(c, service, http.StatusNotFound) != nil {
		return api.Signalled{}, ledgerErr
	}
	guard, err := s.Fleet.Trip(context.WithoutCancel(c.Context()), service, trip)
	if err != nil {
		return api.Signalled{}, errors.Join(ledgerErr, err)
	}
	return api.Signalled{
		Release: guard.Release, Service: service, Signal: release.SignalAbort,
		Warning: fmt.Sprintf("the canary gets no more traffic, and will be removed once the ledger is back: %v", ledgerErr),
	}, nil
}
