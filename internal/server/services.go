package server

import (
	"cmp"
	"errors"
	"net/http"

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
		services[i] = api.Service{Name: name, Live: summary.Live, Drift: summary.Drift, Release: cmp.Or(open[name], summary.Last), Blocks: summary.Blocks}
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
