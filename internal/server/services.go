package server

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"

	gateway "sluice/internal/gateway/api"
	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

func (s *server) services(c call) ([]api.Service, error) { return s.overview(c, "", s.visible(c)) }

// summary is the overview's row for the service in the path.
func (s *server) summary(c call) (api.Service, error) {
	name := c.PathValue("service")
	if err := s.known(c, name, http.StatusNotFound); err != nil {
		return api.Service{}, err
	}
	services, err := s.overview(c, name, []string{name})
	if err != nil {
		return api.Service{}, err
	}
	return services[0], nil
}

// overview has a row for each name. The filter, if set, is the only service that is read.
func (s *server) overview(c call, filter string, names []string) ([]api.Service, error) {
	// In this order, a release that ends between the reads is in both, not in neither.
	unfinished, unfinishedErr := s.Ledger.Unfinished(c.Context(), filter)
	summaries, summariesErr := s.Ledger.Overview(c.Context(), filter)
	if err := errors.Join(unfinishedErr, summariesErr); err != nil {
		return nil, err
	}
	// The release that holds the service matters most, then a queued one, then the last.
	open := map[string]*release.Release{}
	for _, r := range unfinished {
		if before := open[r.Service]; before == nil || before.ID != summaries[r.Service].Holder {
			r.CanaryLog = ""
			open[r.Service] = &r
		}
	}
	services := make([]api.Service, len(names))
	for i, name := range names {
		summary := summaries[name]
		shown := cmp.Or(open[name], summary.Last)
		services[i] = api.Service{Name: name, Live: summary.Live, Drift: summary.Drift, Release: shown, Blocks: summary.Blocks}
	}
	return services, nil
}

func (s *server) service(c call) (detail api.ServiceDetail, err error) {
	if detail.Service, err = s.summary(c); err != nil {
		return detail, err
	}
	cfg := s.Config()
	if detail.Plan, err = cfg.PlanFor(cfg.Services[detail.Name], ""); err != nil {
		return detail, err
	}
	if detail.Rate, detail.ErrorRate, err = s.Fleet.Traffic(c.Context(), detail.Name); err != nil {
		detail.TrafficError = err.Error()
	}
	return detail, nil
}

func (s *server) routes(c call) ([]gateway.Route, error) {
	name := c.PathValue("service")
	if err := s.known(c, name, http.StatusNotFound); err != nil {
		return nil, err
	}
	routes, err := s.Fleet.Routes(c.Context(), name)
	if err != nil {
		return nil, refuse(http.StatusServiceUnavailable, "the routes of %s cannot be read: %v", name, err)
	}
	return routes, nil
}

func (s *server) forget(c call) (api.Forgotten, error) {
	name := c.PathValue("service")
	_, listed := s.Config().Services[name]
	state, err := s.Ledger.Service(c.Context(), name)
	if err != nil {
		return api.Forgotten{}, err
	}
	if state.Live.Name == "" && !listed {
		return api.Forgotten{}, refuse(http.StatusNotFound, "Sluice has no record of a service %.60q", name)
	}
	notes, err := s.Forget(c.Context(), name)
	if errors.Is(err, ledger.ErrBusy) {
		return api.Forgotten{}, refuse(http.StatusConflict, "a release of %s has yet to end. To follow it: sluice watch %[1]s", name)
	} else if err != nil {
		return api.Forgotten{}, err
	}
	slog.Info("forgot a service", "service", name, "by", c.caller.Name)
	return api.Forgotten{Service: name, Notes: notes}, nil
}
