package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"sluice/internal/auth"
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

// isRefusal tells an answer of sluiced's own from the failure of something that it depends on.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*api.Error](err)
	return refused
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
