package server

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/ledger"
)

// visible lists the configured services that the caller may see, in order.
func (s *server) visible(c call) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Config().Services)), func(name string) bool { return !c.caller.Covers(name) })
}

// known refuses, with the given status, a service that is not configured or not the caller's.
func (s *server) known(c call, service string, status int) error {
	if err := c.caller.Allow(auth.Read, service); err != nil {
		return err
	}
	if _, ok := s.Config().Services[service]; ok {
		return nil
	}
	return refuse(status, "there is no service %.60q; %s", service, s.choices(c, service))
}

func (s *server) choices(c call, given string) string {
	const most = 12
	switch names := s.visible(c); {
	case len(names) == 0:
		return "sluice.yaml lists none under services"
	case len(names) > most:
		return fmt.Sprintf("the nearest of %d in sluice.yaml is %s", len(names), config.Nearest(given, names))
	default:
		return "sluice.yaml lists " + strings.Join(names, ", ")
	}
}

// serviceFilter reads the optional service parameter of a listing.
func (s *server) serviceFilter(c call) (string, error) {
	service := c.URL.Query().Get("service")
	if service == "" {
		return "", nil
	}
	return service, s.known(c, service, http.StatusNotFound)
}

// listing reads which part of a listing is wanted, among the services that the caller may see.
func (s *server) listing(c call, defaultLimit int) (ledger.Filter, error) {
	service, serviceErr := s.serviceFilter(c)
	limit, limitErr := parameter(c, "limit", defaultLimit, strconv.Atoi)
	before, beforeErr := parameter(c, "before", time.Time{}, parseTime)
	filter := ledger.Filter{Services: c.caller.Services, Before: before, Limit: limit}
	if service != "" {
		filter.Services = []string{service}
	}
	return filter, errors.Join(serviceErr, limitErr, beforeErr)
}
