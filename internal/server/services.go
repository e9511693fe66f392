package server

import (
	"errors"
	"net/http"
	"slices"

	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

func (s *server) services(c call) ([]api.Service, error) {
	ctx := c.Context()
	recorded, recordedErr := s.Ledger.Services(ctx)
	latest, latestErr := s.Ledger.LastEnded(ctx)
	unfinished, unfinishedErr := s.Ledger.Unfinished(ctx, "")
	blocks, blocksErr := s.Ledger.BlockCounts(ctx)
	if err := errors.Join(recordedErr, latestErr, unfinishedErr, blocksErr); err != nil {
		return nil, err
	}
	records := map[string]ledger.Service{}
	for _, record := range recorded {
		records[record.Name] = record
	}
	// The release that holds the service matters most, then a queued one, then the last.
	shown := map[string]*release.Release{}
	for _, r := range slices.Concat(latest, unfinished) {
		if before := shown[r.Service]; before == nil || before.ID != records[r.Service].Holder {
			r.CanaryLog = ""
			shown[r.Service] = &r
		}
	}
	services := []api.Service{}
	for _, name := range s.visible(c) {
		services = append(services, api.Service{Name: name, Live: records[name].Live, Drift: records[name].Drift, Release: shown[name], Blocks: blocks[name]})
	}
	return services, nil
}

// summary is the overview's row for the service in the path.
func (s *server) summary(c call) (api.Service, error) {
	name := c.PathValue("service")
	if err := s.known(c, name, http.StatusNotFound); err != nil {
		return api.Service{}, err
	}
	c.caller.Services = []string{name}
	services, err := s.services(c)
	if len(services) == 0 {
		return api.Service{}, err
	}
	return services[0], nil
}

func (s *server) service(c call) (detail api.ServiceDetail, err error) {
	if detail.Service, err = s.summary(c); err != nil {
		return detail, err
	}
	cfg := s.Config
	if detail.Plan, err = cfg.PlanFor(cfg.Services[detail.Name], ""); err != nil {
		return detail, err
	}
	if detail.Rate, detail.ErrorRate, err = s.Fleet.Traffic(c.Context(), detail.Name); err != nil {
		detail.TrafficError = err.Error()
	}
	return detail, nil
}
