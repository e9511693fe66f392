package notify

import (
	"context"
	"net/http"
	"strings"

	"sluice/internal/plain"
	"sluice/internal/release"
)

// slackMessage turns Slack's formatting off, so that a reason reads as it was typed.
type slackMessage struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
}

// Slack reads links and mentions from angle brackets even then.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (n *Notifier) sendToSlack(ctx context.Context, m Message) error {
	url, err := n.settings.Slack.Read()
	if err != nil {
		return err
	}
	status := release.Status{Service: m.Service, Outcome: m.Outcome, Phase: map[release.EventKind]release.Phase{
		release.EventPaused: release.Paused, release.EventApproval: release.AwaitingApproval,
	}[m.Event.Kind]}
	icon := status.Tone().Icon()
	switch m.Event.Kind {
	case release.EventGate, release.EventAlarm:
		icon = release.Waiting.Icon()
	case release.EventReverted:
		icon = release.Bad.Icon()
	}
	lines := []string{icon + " " + m.Service + " " + m.Version + ": " + m.Event.Line()}
	if next := status.NextMove(); next != "" {
		lines = append(lines, "Next: "+next)
	}
	lines = append(lines, m.URL)
	for i, line := range lines {
		lines[i] = slackEscaper.Replace(plain.Line(line))
	}
	return n.post(ctx, url, http.Header{}, encode(slackMessage{Text: strings.Join(lines, "\n")}))
}
