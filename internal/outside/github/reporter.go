// Package github mirrors each release as a GitHub deployment, with a status for every step.
package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-github/v60/github"

	"sluice/internal/config"
	"sluice/internal/ledger"
	"sluice/internal/ledger/outbox"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

// Sink is the reporter's name in the outbox.
const Sink = "github"

// Reporter is an outbox sink.
type Reporter struct {
	config *config.Config
	ledger *ledger.Ledger
	client *github.Client
}

// New reads the credentials. It does not call GitHub.
func New(cfg *config.Config, l *ledger.Ledger) (*Reporter, error) {
	client, err := newClient(cfg.Reporting.GitHub)
	if err != nil {
		return nil, fmt.Errorf("github: %w", err)
	}
	return &Reporter{cfg, l, client}, nil
}

// Deliver posts the status that an event stands for, if it stands for one.
func (g *Reporter) Deliver(ctx context.Context, d ledger.Delivery) error {
	next, ok := statusFor(d.Release, d.Event)
	if !ok {
		return nil
	}
	err := g.report(ctx, d, next)
	// The old version is gone even if GitHub knows nothing of the new one.
	if next.state == "success" && !outbox.Retries(err) {
		err = cmp.Or(classify(g.retire(ctx, d)), err)
	}
	return err
}

func (g *Reporter) report(ctx context.Context, d ledger.Delivery, next status) error {
	target, err := g.deploymentFor(ctx, d)
	if err == nil {
		err = g.post(ctx, d, target, next)
	}
	return classify(err)
}

// retire marks the replaced deployment inactive, which GitHub does not do by itself in production.
func (g *Reporter) retire(ctx context.Context, d ledger.Delivery) error {
	r := d.Release
	predecessor, err := g.predecessor(ctx, r)
	old, oldErr := g.remembered(ctx, predecessor)
	own, ownErr := g.remembered(ctx, r.ID)
	if err := errors.Join(err, oldErr, ownErr); err != nil {
		return err
	}
	// A pipeline may give one deployment for several releases.
	if predecessor == "" || own == old || r.Outcome == release.Unchanged && own.ID == 0 {
		return nil
	}
	if err := g.post(ctx, d, old, status{"inactive", "replaced by " + r.Title()}); err != nil || r.Outcome != release.Unchanged {
		return err
	}
	// The ledger still credits the live version to the predecessor, so the next promotion will look there.
	return g.remember(ctx, predecessor, own)
}

// predecessor returns the release that had promoted the live version, or "".
func (g *Reporter) predecessor(ctx context.Context, r release.Release) (string, error) {
	if r.Outcome != release.Unchanged {
		return r.Replaced, nil
	}
	filter := ledger.Filter{Services: []string{r.Service}, Before: r.StartedAt}
	for {
		earlier, err := g.ledger.History(ctx, filter)
		if err != nil || len(earlier) == 0 {
			return "", err
		}
		if i := slices.IndexFunc(earlier, func(e release.Release) bool { return e.Outcome == release.Promoted }); i >= 0 {
			return earlier[i].ID, nil
		}
		filter.Before = earlier[len(earlier)-1].StartedAt
	}
}

func (g *Reporter) settings(r release.Release) config.Deployment {
	return g.config.Services[r.Service].Reporting.GitHub
}

func (g *Reporter) post(ctx context.Context, d ledger.Delivery, target deployment, next status) error {
	if target.ID == 0 {
		return nil
	}
	request := &github.DeploymentStatusRequest{
		State:       &next.state,
		Description: new(fit(next.description)),
		LogURL:      new(strings.TrimSuffix(g.config.PublicURL(), "/") + api.ReleasePage(d.Release.ID)),
		// GitHub would deactivate every other service that shares the environment.
		AutoInactive: new(false),
	}
	if url := g.settings(d.Release).EnvironmentURL; url != "" {
		request.EnvironmentURL = &url
	}
	if d.Attempts > 1 {
		if posted, err := g.posted(ctx, target, request); err != nil || posted {
			return err
		}
	}
	_, _, err := g.client.Repositories.CreateDeploymentStatus(ctx, target.Owner, target.Repository, target.ID, request)
	return err
}

// posted reports whether the newest status is this one: an earlier attempt arrived, and its reply did not.
func (g *Reporter) posted(ctx context.Context, target deployment, want *github.DeploymentStatusRequest) (bool, error) {
	var newest *github.DeploymentStatus
	for page := 1; page != 0; {
		options := &github.ListOptions{Page: page, PerPage: 100}
		statuses, reply, err := g.client.Repositories.ListDeploymentStatuses(ctx, target.Owner, target.Repository, target.ID, options)
		if err != nil {
			return false, err
		}
		for _, s := range statuses {
			if s.GetID() > newest.GetID() {
				newest = s
			}
		}
		page = reply.NextPage
	}
	return newest.GetState() == want.GetState() && newest.GetDescription() == want.GetDescription(), nil
}
