package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"sluice/internal/gate"
	"sluice/internal/release"
)

// Message is a webhook's body. It holds no variable's value.
type Message struct {
	// ID is the same when a delivery is repeated.
	ID       string          `json:"id"`
	Event    release.Event   `json:"event"`
	Release  string          `json:"release"`
	Service  string          `json:"service"`
	Version  string          `json:"version"`
	Baseline string          `json:"baseline,omitempty"`
	Outcome  release.Outcome `json:"outcome,omitempty"`
	Gates    []gate.Report   `json:"gates,omitempty"`
	URL      string          `json:"url"`
}

func newMessage(r release.Release, e release.Event, url string) Message {
	m := Message{
		ID: fmt.Sprintf("%s-%d", r.ID, e.Seq), Event: e, URL: url,
		Release: r.ID, Service: r.Service, Version: r.Label(), Baseline: r.Baseline.Name,
	}
	// The release is read at delivery, so an earlier event that goes out late would otherwise carry the outcome.
	if e.Kind == release.EventEnded {
		m.Outcome, m.Gates = r.Outcome, r.Progress.Gates
	}
	return m
}

func (n *Notifier) sendSigned(ctx context.Context, m Message) error {
	key, err := n.settings.Secret.Read()
	if err != nil {
		return err
	}
	body, timestamp := encode(m), strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(append([]byte(timestamp+"."), body...))
	return n.post(ctx, n.settings.URL, http.Header{
		"X-Sluice-Delivery":  {m.ID},
		"X-Sluice-Timestamp": {timestamp},
		"X-Sluice-Signature": {fmt.Sprintf("sha256=%x", mac.Sum(nil))},
	}, body)
}
