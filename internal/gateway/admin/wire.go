package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"sluice/internal/auth"
	"sluice/internal/gateway"
	"sluice/internal/gateway/api"
	"sluice/internal/timespan"
)

const (
	maxBody     = 1 << 20
	bodyTimeout = 10 * time.Second
)

// admin checks tokens, decodes bodies and encodes replies for the calls.
type admin struct {
	gateway *gateway.Gateway
	mux     *http.ServeMux
}

// ServeHTTP asks for a token before saying even whether a call exists.
func (a admin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, pattern := a.mux.Handler(r); pattern == "" && strings.HasPrefix(r.URL.Path, api.Prefix) {
		if _, err := a.gateway.Tokens.Authenticate(r.Header.Get("Authorization")); err != nil {
			fail(w, err)
			return
		}
	}
	a.mux.ServeHTTP(w, r)
}

// request is an admin call whose token has the scope, and covers the service if one is named.
type request struct {
	*http.Request
	w       http.ResponseWriter
	who     auth.Principal
	service string
}

// done is the reply of a call that has nothing to tell.
type done struct{}

func mount[Reply any](a admin, method, path string, scope auth.Scope, handle func(request) (Reply, error)) {
	a.mux.HandleFunc(method+" "+api.Prefix+path, func(w http.ResponseWriter, r *http.Request) {
		service := r.PathValue("service")
		if service == "" {
			service = r.URL.Query().Get("service")
		}
		who, err := a.gateway.Tokens.Authenticate(r.Header.Get("Authorization"))
		if err == nil {
			err = who.Allow(scope, service)
		}
		if err != nil {
			fail(w, err)
			return
		}
		if result, err := handle(request{r, w, who, service}); err != nil {
			fail(w, err)
		} else {
			reply(w, http.StatusOK, result)
		}
	})
}

func reply[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}

func fail(w http.ResponseWriter, err error) {
	refusal := api.Error{Status: http.StatusInternalServerError, Message: err.Error()}
	if known, ok := errors.AsType[*api.Error](err); ok {
		refusal.Status, refusal.Code = known.Status, known.Code
	} else if denial, ok := errors.AsType[*auth.Denial](err); ok {
		refusal.Status = denial.Status
	}
	if refusal.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	reply(w, refusal.Status, refusal)
}

// withBody decodes the call's JSON. No body at all is the zero value.
func withBody[Body, Reply any](handle func(request, Body) (Reply, error)) func(request) (Reply, error) {
	return func(r request) (result Reply, err error) {
		control := http.NewResponseController(r.w)
		_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
		text, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, maxBody))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return result, &api.Error{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("the body is over the limit of %d MiB", maxBody>>20)}
		}
		var body Body
		if err == nil {
			_ = control.SetReadDeadline(time.Time{})
			err = decode(text, &body)
		}
		if err != nil {
			return result, api.Invalid(fmt.Errorf("the body is not the JSON that this call takes: %.200s", err.Error()))
		}
		return handle(r, body)
	}
}

// decode refuses unknown fields, since a misspelt instanceId would change a whole version's weight.
func decode[Body any](text []byte, body *Body) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(body); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more after the first value")
	}
	return nil
}

func (r request) duration(parameter string, fallback time.Duration) (time.Duration, error) {
	text := r.URL.Query().Get(parameter)
	if text == "" {
		return fallback, nil
	}
	var d timespan.Duration
	if err := d.UnmarshalText([]byte(text)); err != nil {
		return 0, api.Invalid(fmt.Errorf("%s: %w", parameter, err))
	}
	return d.Std(), nil
}

// weightsBody is one weight or an array of them.
type weightsBody []givenWeight

// givenWeight tells a missing weight from 0.
type givenWeight struct {
	api.Weight
	Given *int `json:"weight"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *weightsBody) UnmarshalJSON(text []byte) error {
	if text[0] == '[' {
		return decode(text, (*[]givenWeight)(b))
	}
	*b = make(weightsBody, 1)
	return decode(text, &(*b)[0])
}

func (b weightsBody) weights(required bool) ([]api.Weight, error) {
	if len(b) == 0 {
		return nil, errors.New(`the body is empty: send {"service":…,"version":…,"weight":…} or an array of those`)
	}
	weights := make([]api.Weight, len(b))
	for i, w := range b {
		if weights[i] = w.Weight; w.Given != nil {
			weights[i].Weight = *w.Given
		} else if required {
			return nil, fmt.Errorf("weight is missing for version %.60q of service %.60q", w.Version, w.Service)
		}
	}
	return weights, nil
}
