package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/google/go-github/v60/github"

	"sluice/internal/ledger"
	"sluice/internal/ledger/outbox"
	"sluice/internal/release"
)

// clockSkew is how far GitHub's clock may be behind ours.
const clockSkew = 24 * time.Hour

// deployment is where a release's statuses go. The ledger keeps it; the zero value is nowhere.
type deployment struct {
	Owner      string `json:"owner"`
	Repository string `json:"repository"`
	ID         int64  `json:"id"`
}

// payload ties a deployment to its release, since GitHub has no idempotency key.
type payload struct {
	Release string `json:"sluice_release"`
}

func (g *Reporter) remember(ctx context.Context, releaseID string, target deployment) error {
	memo, _ := json.Marshal(target) // strings and a number always encode
	return g.ledger.SetMemo(ctx, Sink, releaseID, string(memo))
}

func (g *Reporter) remembered(ctx context.Context, releaseID string) (target deployment, err error) {
	memo, err := g.ledger.Memo(ctx, Sink, releaseID)
	if err != nil || memo == "" {
		return target, err
	}
	return target, json.Unmarshal([]byte(memo), &target)
}

// deploymentFor returns the release's deployment, which it creates the first time.
func (g *Reporter) deploymentFor(ctx context.Context, d ledger.Delivery) (deployment, error) {
	r := d.Release
	target, err := g.remembered(ctx, r.ID)
	if err != nil || target.ID != 0 {
		return target, err
	}
	repository := cmp.Or(g.settings(r).Repository, r.Request.Repository)
	target.Owner, target.Repository, _ = strings.Cut(repository, "/")
	target.ID = r.Request.DeploymentID
	switch {
	case target.ID == 0 && r.Request.Ref == "":
		target, err = g.restored(ctx, d)
	case repository == "" || release.CheckRepository(repository) != nil:
		err = outbox.Rejected(errors.New("the release names no repository: set the service's github.repository, or pass --repository"))
	case target.ID == 0:
		target.ID, err = g.findOrCreate(ctx, d, target)
	}
	if err != nil || target.ID == 0 {
		return deployment{}, err
	}
	return target, g.remember(ctx, r.ID, target)
}

// restored returns the deployment whose version a finished rollback has brought back, if there is one.
func (g *Reporter) restored(ctx context.Context, d ledger.Delivery) (deployment, error) {
	r := d.Release
	if !r.Request.Rollback || d.Event.Kind != release.EventEnded || r.Outcome != release.Promoted {
		return deployment{}, nil
	}
	for id := r.Replaced; id != ""; {
		earlier, err := g.ledger.Release(ctx, id)
		if err != nil {
			return deployment{}, err
		}
		if earlier.Canary.Identity() == r.Canary.Identity() {
			return g.remembered(ctx, id)
		}
		id = earlier.Replaced
	}
	return deployment{}, nil
}

func (g *Reporter) findOrCreate(ctx context.Context, d ledger.Delivery, in deployment) (int64, error) {
	r := d.Release
	request := &github.DeploymentRequest{
		Ref:         &r.Request.Ref,
		Task:        new("deploy:" + r.Service),
		Environment: new(cmp.Or(g.settings(r).Environment, "production")),
		Description: new(fit(r.Request.Summary())),
		Payload:     payload{r.ID},
		// Left out, these would merge the default branch into the ref, and wait for the very job that is calling.
		AutoMerge: new(false), RequiredContexts: &[]string{},
	}
	if firstTry := d.Attempts == 1 && d.Event.Kind == release.EventQueued; !firstTry {
		if id, err := g.find(ctx, in, request, r); err != nil || id != 0 {
			return id, err
		}
	}
	created, _, err := g.client.Repositories.CreateDeployment(ctx, in.Owner, in.Repository, request)
	return created.GetID(), err
}

// find looks for a deployment that an earlier attempt created without hearing so.
func (g *Reporter) find(ctx context.Context, in deployment, like *github.DeploymentRequest, r release.Release) (int64, error) {
	filter := &github.DeploymentsListOptions{
		Ref: like.GetRef(), Task: like.GetTask(), Environment: like.GetEnvironment(),
		ListOptions: github.ListOptions{Page: 1, PerPage: 100},
	}
	for filter.Page != 0 {
		page, reply, err := g.client.Repositories.ListDeployments(ctx, in.Owner, in.Repository, filter)
		if err != nil || len(page) == 0 {
			return 0, err
		}
		for _, found := range page {
			var tie payload
			if json.Unmarshal(found.Payload, &tie) == nil && tie.Release == r.ID {
				return found.GetID(), nil
			}
		}
		// GitHub lists the newest first but does not promise to, so the order is checked before it is used.
		first, last := page[0], page[len(page)-1]
		if first.GetID() > last.GetID() && last.GetCreatedAt().Before(r.StartedAt.Add(-clockSkew)) {
			break
		}
		filter.Page = reply.NextPage
	}
	return 0, nil
}
