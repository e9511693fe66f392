package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"sluice/internal/auth"
	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/internal/timespan"
)

// startTimeout is how long a caller waits for Temporal before hearing that it is down.
const startTimeout = 10 * time.Second

// request reads a release request, and checks all that needs neither Docker nor a gateway.
func (s *server) request(c call) (release.Request, error) {
	req, err := decode[release.Request](c)
	if err != nil {
		return req, err
	}
	if err := req.Validate(); err != nil {
		return req, badRequest(err)
	}
	if req.Rollback {
		if err := c.caller.Allow(auth.Operate, req.Service); err != nil {
			return req, err
		}
	}
	req.Actor = release.Actor(c.caller.Name, req.Actor)
	req = req.Permitted(s.Config().Services[req.Service].AllowedEnv)
	return req, s.known(c, req.Service, http.StatusUnprocessableEntity)
}

func (s *server) start(c call) (api.Release, error) {
	req, err := s.request(c)
	if err != nil {
		return api.Release{}, err
	}
	ctx, cancel := context.WithTimeout(c.Context(), startTimeout)
	defer cancel()
	for {
		runID, attached, err := s.Temporal.Start(ctx, req)
		if err != nil {
			return api.Release{}, err
		}
		// The workflow opens the record too. Doing it here lets the caller read the ID at once.
		r, err := s.Ledger.Open(c.Context(), req.WorkflowID(), runID, req)
		if err != nil {
			return api.Release{}, err
		}
		if !attached || r.Phase != release.Ended {
			started, err := s.withEvents(c, r, 0)
			started.Attached = attached
			return started, err
		}
		// A workflow outlives its release by a moment. Attaching then would report the old outcome.
		if timespan.Sleep(ctx, 20*time.Millisecond) != nil {
			return api.Release{}, errors.New("the last release of this version has not closed yet; try again")
		}
	}
}

func (s *server) dryRun(c call) ([]release.Finding, error) {
	req, err := s.request(c)
	if err != nil {
		return nil, err
	}
	return s.Checker.DryRun(c.Context(), req)
}

func (s *server) doctor(c call) ([]release.Finding, error) {
	if len(c.caller.Services) > 0 {
		return nil, refuse(http.StatusForbidden, "the doctor reports on every service, and token %q is limited to some; "+
			"try release --dry-run", c.caller.Name)
	}
	return s.Checker.Doctor(c.Context()), nil
}
