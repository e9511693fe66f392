// Package notify tells Slack and webhooks about every ending, pause, approval request, alarm and notify gate.
package notify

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

	"sluice/internal/config"
	"sluice/internal/ledger"
	"sluice/internal/ledger/outbox"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

var noteworthy = []release.EventKind{
	release.EventEnded, release.EventPaused, release.EventApproval, release.EventGate, release.EventAlarm, release.EventReverted,
}

// Notifier is an outbox sink for one Slack channel or webhook.
type Notifier struct {
	settings config.Notifier
	// pagesURL is the base of links to the release pages.
	pagesURL string
	client   *http.Client
}

// New checks that the notifier's secret can be read. It sends nothing.
func New(settings config.Notifier, pagesURL string) (*Notifier, error) {
	transport, err := config.Endpoint{TLS: settings.TLS}.Transport()
	if err != nil {
		return nil, err
	}
	if _, err := cmp.Or(settings.Slack, settings.Secret).Read(); err != nil {
		return nil, err
	}
	// Following a redirect would turn the POST into a GET, and count that as delivered.
	client := &http.Client{Transport: transport}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Notifier{settings, strings.TrimSuffix(pagesURL, "/"), client}, nil
}

// Deliver sends the event, if it is one that people need to hear of.
func (n *Notifier) Deliver(ctx context.Context, d ledger.Delivery) error {
	services := n.settings.Services
	if !slices.Contains(noteworthy, d.Event.Kind) || len(services) > 0 && !slices.Contains(services, d.Release.Service) {
		return nil
	}
	message := newMessage(d.Release, d.Event, n.pagesURL+api.ReleasePage(d.Release.ID))
	if n.settings.Slack.IsZero() {
		return n.sendSigned(ctx, message)
	}
	return n.sendToSlack(ctx, message)
}

func encode[Body any](body Body) []byte {
	encoded, _ := json.Marshal(body) // the messages hold only text and finite numbers
	return encoded
}

// post keeps the URL out of its errors, since Slack's is a secret.
func (n *Notifier) post(ctx context.Context, url string, header http.Header, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return errors.New("its URL is not valid")
	}
	req.Header = header
	req.Header.Set("Content-Type", "application/json")
	reply, err := n.client.Do(req)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	return outbox.ByStatus(fmt.Errorf("it answered with status %d", reply.StatusCode), reply)
}
