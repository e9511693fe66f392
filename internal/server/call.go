package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/ledger"
	"sluice/internal/plain"
	"sluice/internal/server/api"
	"sluice/internal/server/pages"
)

// Limits on a request's body.
const (
	maxBody     = 1 << 20
	bodyTimeout = 30 * time.Second
)

// call is a request whose sender is known.
type call struct {
	*http.Request
	caller auth.Principal
	writer http.ResponseWriter
}

// handle adds an endpoint of the API. Only a bearer token counts there, never a cookie.
func handle[Reply any](s *server, route string, scope auth.Scope, answer func(call) (Reply, error)) {
	method, path, _ := strings.Cut(route, " ")
	s.mux.Handle(method+" "+api.Prefix+path, s.metrics.count(route, func(w http.ResponseWriter, r *http.Request) {
		caller, err := s.Tokens.Authenticate(r.Header.Get("Authorization"))
		if err == nil {
			err = caller.Allow(scope, r.PathValue("service"))
		}
		var reply Reply
		if err == nil {
			reply, err = answer(call{r, caller, w})
		}
		if err != nil {
			refusal := refusalFor(r, err)
			write(w, refusal.Status, refusal)
			return
		}
		write(w, http.StatusOK, reply)
	}))
}

func write(w http.ResponseWriter, status int, reply any) {
	w.Header().Set("Cache-Control", "no-store")
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if page, ok := reply.(pages.HTML); ok {
		page.Serve(w, status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // fails only if the client has gone
}

func refuse(status int, format string, args ...any) error {
	return &api.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func badRequest(err error) error { return refuse(http.StatusBadRequest, "%v", err) }

// refusalFor maps every error to its HTTP status. What is left is a fault of something that sluiced
// depends on, and worth a retry.
func refusalFor(r *http.Request, err error) *api.Error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal
	}
	if denial, ok := errors.AsType[*auth.Denial](err); ok {
		return &api.Error{Status: denial.Status, Message: denial.Message}
	}
	if errors.Is(err, ledger.ErrNotFound) {
		return &api.Error{Status: http.StatusNotFound, Message: err.Error()}
	}
	if r.Context().Err() == nil {
		slog.Warn("an API call failed", "route", r.Pattern, "error", err)
	}
	return &api.Error{Status: http.StatusServiceUnavailable, Message: err.Error()}
}

func (c call) body(limit int64) ([]byte, error) {
	control := http.NewResponseController(c.writer)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // a writer without deadlines has no socket to hold
	body, err := io.ReadAll(http.MaxBytesReader(c.writer, c.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d MiB", limit>>20)
	} else if err != nil {
		return nil, badRequest(err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

// decode reads the JSON body, which may be empty. An unknown field is refused, since it is
// probably a misspelt one that the caller relies on.
func decode[Body any](c call) (decoded Body, err error) {
	body, err := c.body(maxBody)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return decoded, err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&decoded); err != nil {
		return decoded, refuse(http.StatusBadRequest, "the body is not valid: %s", plain.Clip(err.Error(), 200))
	}
	if !json.Valid(body) {
		return decoded, refuse(http.StatusBadRequest, "the body goes on after its JSON object")
	}
	return decoded, nil
}

// parameter parses a query parameter, if it is there.
func parameter[T any](c call, name string, fallback T, parse func(string) (T, error)) (T, error) {
	text := c.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	value, err := parse(text)
	if err != nil {
		return value, refuse(http.StatusBadRequest, "%s cannot be %.60q", name, text)
	}
	return value, nil
}

func parseTime(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) }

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

// link makes an absolute URL for the caller. Without api.url, the address that they used is the
// one most likely to work for them, through a tunnel too.
func (s *server) link(r *http.Request, path string) string {
	if base := s.Config().API.URL; base != "" {
		return strings.TrimSuffix(base, "/") + path
	}
	if r.TLS != nil {
		return "https://" + r.Host + path
	}
	return "http://" + r.Host + path
}
