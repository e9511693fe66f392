package server

import (
	"net/http"

	gateway "sluice/internal/gateway/api"
)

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
