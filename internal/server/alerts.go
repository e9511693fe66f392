package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	gateway "sluice/internal/gateway/api"
	"sluice/internal/ledger"
	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

// The limits on a batch are generous, since Alertmanager never retries one that was refused.
const (
	maxAlertBody = 16 << 20
	maxAlerts    = 100_000
	maxAlertSize = 1 << 20
)

// alert is one entry of Alertmanager's webhook payload.
type alert struct {
	Status      string            `json:"status"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
}

// firingAlerts holds the alerts that fire, by service, with only the labels and annotations that are read.
type firingAlerts map[string][]alert

// UnmarshalJSON takes one alert at a time, so that a list which is too long is refused before it fills the memory.
func (f *firingAlerts) UnmarshalJSON(list []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(list))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('[') {
		return errors.New("not a list")
	}
	*f = firingAlerts{}
	for count := 1; decoder.More(); count++ {
		var text json.RawMessage
		if err := decoder.Decode(&text); err != nil {
			return err
		}
		if count > maxAlerts || len(text) > maxAlertSize {
			return refuse(http.StatusRequestEntityTooLarge, "a batch is limited to %d alerts, and an alert to %d MiB",
				maxAlerts, maxAlertSize>>20)
		}
		var a alert
		if err := json.Unmarshal(text, &a); err != nil {
			return err
		}
		if service := a.Labels["service"]; a.Status == "firing" && service != "" {
			a.Labels = only(a.Labels, "alertname", "version", "prompt_version", "variant")
			a.Annotations = only(a.Annotations, "summary", "description")
			(*f)[service] = append((*f)[service], a)
		}
	}
	return nil
}

func only(all map[string]string, names ...string) map[string]string {
	kept := map[string]string{}
	for _, name := range names {
		if value, set := all[name]; set {
			kept[name] = value
		}
	}
	return kept
}

// alerts stops each canary that a firing alert names. Any error is a 503, which Alertmanager retries.
func (s *server) alerts(c call) ([]api.AlertResult, error) {
	body, err := c.body(maxAlertBody)
	if err != nil {
		return nil, err
	}
	var batch struct {
		Alerts firingAlerts `json:"alerts"`
	}
	err = json.Unmarshal(body, &batch)
	if isRefusal(err) { // the batch is over a limit
		return nil, err
	}
	if err != nil || batch.Alerts == nil {
		return nil, refuse(http.StatusBadRequest, "the body is not Alertmanager's webhook payload, with a list of alerts")
	}
	firing := batch.Alerts
	services := slices.DeleteFunc(s.visible(c), func(name string) bool { return firing[name] == nil })
	results, errs := make([]api.AlertResult, len(services)), make([]error, len(services))
	var wg sync.WaitGroup
	for i, service := range services {
		wg.Go(func() {
			results[i], errs[i] = s.judgeAlerts(context.WithoutCancel(c.Context()), service, firing[service], c.caller.Name)
			results[i].Service = service
		})
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, refuse(http.StatusServiceUnavailable, "%v", err)
	}
	return results, nil
}

func (s *server) judgeAlerts(ctx context.Context, service string, alerts []alert, actor string) (api.AlertResult, error) {
	r, err := s.Ledger.Current(ctx, service)
	if errors.Is(err, ledger.ErrNotFound) {
		return api.AlertResult{Detail: "no release is running"}, nil
	} else if err != nil {
		return api.AlertResult{}, err
	}
	// A rollback is an operator's decision, often taken because of this very alert.
	if r.Request.Rollback || r.Phase == release.Aborting || r.Accepts(release.SignalAbort) != nil {
		return api.AlertResult{Detail: "there is no canary to stop"}, nil
	}
	events, err := s.Ledger.Events(ctx, r.ID, 0)
	if err != nil {
		return api.AlertResult{}, err
	}
	var firstTraffic time.Time
	if i := slices.IndexFunc(events, func(e release.Event) bool { return e.Percent > 0 }); i >= 0 {
		firstTraffic = events[i].At
	}
	i := slices.IndexFunc(alerts, func(a alert) bool { return a.names(r.Status, firstTraffic) })
	if i < 0 {
		return api.AlertResult{Detail: "no alert is about canary " + r.Label()}, nil
	}
	return s.stopFor(ctx, r, alerts[i].trip(actor))
}

// names reports whether the alert is about the release's canary.
func (a alert) names(r release.Status, firstTraffic time.Time) bool {
	version, prompt := a.Labels["version"], a.Labels["prompt_version"]
	if hasPrompt(r.Canary, prompt) && hasPrompt(r.Baseline, prompt) {
		prompt = "" // it does not tell the arms apart
	}
	switch {
	case a.Labels["variant"] == "baseline":
		return false
	case version == "" && prompt == "":
		return !firstTraffic.IsZero() && !a.StartsAt.Before(firstTraffic)
	default:
		return version != "" && version == r.Canary.Name || hasPrompt(r.Canary, prompt)
	}
}

func hasPrompt(v release.Version, prompt string) bool {
	return prompt != "" && slices.Contains([]string{v.Name, v.Given, v.Key, v.Env["PROMPT_VERSION"]}, prompt)
}

func (a alert) trip(actor string) gateway.Trip {
	name := plain.Clip(plain.Line(cmp.Or(a.Labels["alertname"], "unnamed")), 60)
	summary := cmp.Or(a.Annotations["summary"], a.Annotations["description"])
	reason := strings.TrimSuffix(fmt.Sprintf("alert %s fired: %s", name, summary), ": ")
	return gateway.Trip{Gate: "alert:" + name, Reason: plain.Clip(plain.Line(reason), release.MaxText/4), Actor: actor, Automatic: true}
}

// stopFor trips the guard, records the block with its audit entry, and only then turns to Temporal.
func (s *server) stopFor(ctx context.Context, r release.Release, trip gateway.Trip) (api.AlertResult, error) {
	command := release.Command{Actor: trip.Actor, Reason: trip.Reason}
	guard, tripErr := s.trip(ctx, r, trip)
	switch {
	case guard.State == gateway.Tripped:
		if first := guard.Trip; first == nil || first.Gate != trip.Gate {
			return api.AlertResult{Detail: "the canary had already been stopped"}, tripErr
		}
		block := release.Block{Service: r.Service, Version: r.Canary, Reason: trip.Reason, Release: r.ID, Actor: trip.Actor}
		blockErr := s.Ledger.Block(ctx, block)
		_ = s.send(ctx, r, release.SignalAbort, command, followUpTimeout) // the workflow also watches the guard
		return api.AlertResult{Stopped: true, Detail: trip.Reason}, errors.Join(tripErr, blockErr)
	case gateway.Is(tripErr, gateway.CodeCommitted):
		return api.AlertResult{Detail: "the canary is committed"}, nil
	case gateway.Is(tripErr, gateway.CodeLastVersion):
		message := trip.Reason + "; the canary keeps its traffic, since no baseline instance can serve"
		held := release.Event{Kind: release.EventGate, Actor: trip.Actor, Message: message}
		return api.AlertResult{}, errors.Join(tripErr, s.Ledger.Record(ctx, r, ledger.Entry{Once: trip.Gate, Event: held}))
	case tripErr != nil:
		return api.AlertResult{}, tripErr
	default: // the canary has no traffic yet
		return api.AlertResult{Stopped: true, Detail: trip.Reason}, s.send(ctx, r, release.SignalAbort, command, signalTimeout)
	}
}
