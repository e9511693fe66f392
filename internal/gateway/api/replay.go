package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"sluice/internal/timespan"
)

// Replay is the owner's word that GET and HEAD change nothing in a service. It is written true, false, or
// as an object that leaves some paths out. Nil is off.
type Replay struct {
	Off bool `json:"off,omitempty" koanf:"-"`
	// Exclude lists paths that are never sent again, each with all that lies under it. A segment in braces, or *, matches any.
	Exclude []string `json:"exclude" koanf:"exclude"`
}

// On reports whether requests may be replayed.
func (r *Replay) On() bool { return r != nil && !r.Off }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Replay) UnmarshalText(text []byte) error {
	word := strings.ToLower(string(text))
	r.Off = slices.Contains([]string{"false", "no", "off"}, word)
	if !r.Off && !slices.Contains([]string{"true", "yes", "on"}, word) {
		return fmt.Errorf("%.60q is not true, false or {exclude: [PATH, ...]}", text)
	}
	return nil
}

// replayObject is Replay without its methods.
type replayObject Replay

// UnmarshalJSON implements json.Unmarshaler.
func (r *Replay) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return r.UnmarshalText(text)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // a misspelt exclude would replay what it was meant to spare
	return decoder.Decode((*replayObject)(r))
}

// MarshalJSON implements json.Marshaler.
func (r Replay) MarshalJSON() ([]byte, error) {
	if len(r.Exclude) == 0 {
		return json.Marshal(!r.Off)
	}
	return json.Marshal(replayObject(r))
}

func (r *Replay) validate() error {
	if r == nil {
		return nil
	}
	if len(r.Exclude) > MaxListLength {
		return fmt.Errorf("replay: exclude is limited to %d entries", MaxListLength)
	}
	var f faults
	for _, excluded := range r.Exclude {
		partial := slices.ContainsFunc(strings.Split(excluded, "/"), func(segment string) bool {
			return !isWildcard(segment) && strings.ContainsAny(segment, "*{}")
		})
		f.add(len(excluded) > MaxTextLength || !strings.HasPrefix(excluded, "/") || strings.ContainsAny(excluded, "?#%") || partial,
			"replay: exclude: %.60q is not a path such as /logout or /users/*/export", excluded)
	}
	return errors.Join(f...)
}

func isWildcard(segment string) bool {
	return segment == "*" || segment == "**" || strings.HasPrefix(segment, "{") && strings.HasSuffix(segment, "}")
}

// Allows reports whether a request for a decoded path may be sent again. Apps differ in what they take for the
// same path, so an exclusion also covers other cases, doubled slashes, dot segments, a format and parameters.
func (r *Replay) Allows(requested string) bool {
	return r.On() && !slices.ContainsFunc(r.Exclude, func(excluded string) bool {
		return under(excluded, requested) || under(excluded, path.Clean(requested))
	})
}

func under(excluded, requested string) bool {
	for want := range strings.SplitSeq(excluded, "/") {
		if want == "" {
			continue
		}
		var got string
		got, requested, _ = strings.Cut(strings.TrimLeft(requested, "/"), "/")
		fits := len(got) >= len(want) && strings.EqualFold(got[:len(want)], want) &&
			(len(got) == len(want) || got[len(want)] == '.' || got[len(want)] == ';')
		if !fits && !isWildcard(want) {
			return false
		}
	}
	return true
}

// ReplayTerms says how a guard uses a service's replay. With none, it rehearses as soon as the canary is ready.
type ReplayTerms struct {
	// Off leaves the release without replays.
	Off bool `json:"off,omitempty"`
	// OnRequest holds the rehearsal until it is asked for, or the canary has traffic.
	OnRequest bool `json:"onRequest,omitempty"`
	// Replays make up the canary's good responses in a step to Requests, by the time that it has baked for Within.
	Requests int64             `json:"requests,omitempty"`
	Within   timespan.Duration `json:"within,omitempty"`
}

// Rehearse asks for the rehearsal, if it has not begun, and reads the guard.
func (c *Client) Rehearse(ctx context.Context, service string, epoch int64) (GuardStatus, error) {
	return call[GuardStatus](ctx, c, http.MethodPost, servicePath(service)+"/guard/rehearse", &Epoch{epoch}, 0)
}

// Text is the body and the reply of mask.
type Text struct {
	Text string `json:"text"`
}

// Mask takes out of an app's log the values that it may have had from replayed requests.
func (c *Client) Mask(ctx context.Context, service, log string) (string, error) {
	masked, err := call[Text](ctx, c, http.MethodPost, servicePath(service)+"/mask", &Text{log}, 0)
	return masked.Text, err
}
