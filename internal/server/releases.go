package server

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	gatewayapi "sluice/internal/gateway/api"
	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/internal/timespan"
)

const (
	maxWait    = time.Minute
	maxHistory = 1000
	// A long poll reads the ledger, where another replica's writes show too: often at first, since
	// events come in bursts, and then less.
	firstPoll, slowestPoll = 10 * time.Millisecond, 200 * time.Millisecond
)

// target finds the release that the path names: by its ID, or as a service's running or last one.
func (s *server) target(c call) (release.Release, error) {
	ctx, name := c.Context(), c.PathValue("target")
	_, listed := s.Config().Services[name]
	if !listed && c.caller.Covers(name) { // a service that has left sluice.yaml may still have a release to stop
		if r, err := s.Ledger.Current(ctx, name); err == nil {
			return r, nil
		}
	}
	if !listed || !c.caller.Covers(name) {
		r, err := s.Ledger.Release(ctx, name)
		if errors.Is(err, ledger.ErrNotFound) || err == nil && !c.caller.Covers(r.Service) {
			return release.Release{}, refuse(http.StatusNotFound, "token %q sees no service or release %.60q; %s",
				c.caller.Name, name, s.choices(c, name))
		}
		return r, err
	}
	if r, err := s.Ledger.Current(ctx, name); !errors.Is(err, ledger.ErrNotFound) {
		return r, err
	}
	last, err := s.Ledger.History(ctx, ledger.Filter{Services: []string{name}, Limit: 1})
	if err != nil {
		return release.Release{}, err
	}
	if len(last) == 0 {
		return release.Release{}, refuse(http.StatusNotFound, "%s has had no release yet", name)
	}
	return last[0], nil
}

// withEvents reads the events after the record, so that an ended release has them all.
func (s *server) withEvents(c call, r release.Release, after int64) (api.Release, error) {
	events, err := s.Ledger.Events(c.Context(), r.ID, after)
	return api.Release{Release: r, URL: s.link(c.Request, api.ReleasePage(r.ID)), Events: events}, err
}

func (s *server) readRelease(c call) (api.Release, error) {
	after, afterErr := parameter(c, "after", 0, strconv.Atoi)
	wait, waitErr := parameter(c, "wait", 0, time.ParseDuration)
	r, err := s.target(c)
	if err := errors.Join(afterErr, waitErr, err); err != nil {
		return api.Release{}, err
	}
	if wait > 0 && r.Phase != release.Ended {
		if err := s.awaitEvent(c, r.ID, int64(after), min(wait, maxWait)); err != nil {
			return api.Release{}, err
		}
		if r, err = s.Ledger.Release(c.Context(), r.ID); err != nil {
			return api.Release{}, err
		}
	}
	return s.withEvents(c, r, int64(after))
}

func (s *server) awaitEvent(c call, id string, after int64, wait time.Duration) error {
	deadline := time.Now().Add(wait)
	for interval := firstPoll; time.Now().Before(deadline); interval = min(interval*3/2, slowestPoll) {
		if events, err := s.Ledger.Events(c.Context(), id, after); err != nil || len(events) > 0 {
			return err
		}
		if err := timespan.Sleep(c.Context(), min(interval, time.Until(deadline))); err != nil {
			return fmt.Errorf("sluiced is stopping: %w", err)
		}
	}
	return nil
}

func (s *server) history(c call) ([]release.Release, error) {
	filter, err := s.listing(c, 20)
	if err != nil {
		return nil, err
	}
	if filter.Limit < 1 || filter.Limit > maxHistory {
		return nil, refuse(http.StatusBadRequest, "the limit must be from 1 to %d", maxHistory)
	}
	releases, err := s.Ledger.History(c.Context(), filter)
	for i := range releases {
		releases[i].CanaryLog = ""
	}
	return releases, err
}

func (s *server) preview(c call) (api.Preview, error) {
	r, err := s.target(c)
	if err != nil {
		return api.Preview{}, err
	}
	if r.Phase == release.Ended {
		return api.Preview{}, alreadyEnded(r)
	}
	secret, err := s.Ledger.PreviewSecret(c.Context(), r.ID)
	return api.Preview{Header: gatewayapi.PreviewHeader, Value: secret}, err
}

func alreadyEnded(r release.Release) error {
	hint := ""
	if r.Outcome == release.Promoted {
		hint = ". To go back: sluice rollback " + r.Service
	}
	return refuse(http.StatusConflict, "release %s of %s has already ended: %s%s", r.ID, r.Title(), r.Outcome, hint)
}
