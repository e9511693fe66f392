package server

import (
	"errors"
	"log/slog"
	"net/http"

	"sluice/internal/ledger"
	"sluice/internal/server/api"
)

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
