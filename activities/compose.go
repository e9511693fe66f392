package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"sluice/internal/compose"
	"sluice/internal/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// ComposeLabels holds, by Docker host, the labels that a replacement gets.
type ComposeLabels map[string]map[string]string

// pinning lets services of one project, which share a file, take turns.
var pinning sync.Mutex

// composed is the Compose service that a host's containers belong to.
type composed struct {
	container docker.Container
	project   compose.Project
	service   string
	// file is where the pin goes, unless err says why it cannot.
	file string
	err  error
}

func composedIn(p roster.Pool) (all []composed) {
	for _, c := range p.Own {
		if !c.Composed() || slices.ContainsFunc(all, func(known composed) bool { return known.container.Engine == c.Engine }) {
			continue
		}
		found := composed{container: c, service: c.Label(docker.ComposeService), file: p.Service.Compose.PinFile, project: compose.Project{
			Name: c.Label(docker.ComposeProject), Directory: c.Label(docker.ComposeDirectory),
			Files: c.Label(docker.ComposeFiles), EnvFiles: c.Label(docker.ComposeEnvFile),
		}}
		if !c.Engine.Local() {
			found.err = errors.New("its files are on host " + c.Engine.Name)
		} else if found.file == "" {
			found.file, found.err = found.project.PinFile()
		}
		all = append(all, found)
	}
	return all
}

func (c composed) pin(image string, env map[string]*string) error {
	if c.err != nil {
		return c.err
	}
	pinning.Lock()
	defer pinning.Unlock()
	return compose.Pin{Service: c.service, Image: image, Env: env}.Write(c.file)
}

func (c composed) unpinned(cause error) string {
	return fmt.Sprintf("the version of Compose service %s cannot be pinned (%v), so compose up may undo a release. Give sluiced the project's directory at the same path, or edit the image by hand",
		c.service, cause)
}

// PinBaseline keeps the baseline's image for rollback, and holds Compose to it: the tag in the owner's
// file may already stand for the canary. It runs before a release, and again after one that is withdrawn.
func (a *Activities) PinBaseline(ctx context.Context, ref Ref) error {
	h, p, err := a.holdPool(ctx, ref)
	if err != nil {
		return err
	}
	for _, engine := range a.Roster.Engines(h.service) {
		if err := engine.Keep(ctx, h.Baseline); err != nil && !docker.IsRefusal(err) { // a host may run none of it
			return err
		}
	}
	for _, c := range composedIn(p) {
		image := docker.Pinned(h.Baseline)
		// Pinning the reference that Compose already has spares the containers a needless recreation.
		// Once a canary has failed, a tag that moves is too likely to bring it back.
		own := c.container.Image()
		moves := docker.Tag(own) == "latest" || docker.Tag(own) == docker.Tag(h.Canary.Image) && h.Canary.ImageID != h.Baseline.ImageID
		if c.container.Role() == "" && (!moves || h.Phase != release.Aborting) {
			if found, err := c.container.Engine.Image(ctx, own); err == nil && found.ID == h.Baseline.ImageID {
				image = own
			}
		}
		_ = c.pin(image, nil) // preflight has warned, and PinVersion reports it
	}
	return nil
}

// PinVersion writes the promoted version where Compose will read it.
func (a *Activities) PinVersion(ctx context.Context, ref Ref) (ComposeLabels, error) {
	h, p, err := a.holdPool(ctx, ref)
	if err != nil {
		return nil, err
	}
	env, err := a.envChange(ctx, h)
	if err != nil {
		return nil, err
	}
	for _, engine := range a.Roster.Engines(h.service) {
		if err := engine.Keep(ctx, h.Canary); err != nil && !docker.IsRefusal(err) {
			return nil, err
		}
	}
	labels := ComposeLabels{}
	for _, c := range composedIn(p) {
		tool, err := a.agreeingTool(ctx, h, c)
		if err != nil {
			return nil, err
		}
		if err := c.pin(docker.Pinned(h.Canary), env); err != nil {
			a.mention(ctx, h.Release, release.EventWarning, c.unpinned(err))
			if err := a.Ledger.SetDrift(ctx, h.Service, c.unpinned(err)); err != nil {
				return nil, err
			}
			continue
		}
		a.mention(ctx, h.Release, release.EventNote, "pinned "+h.Canary.Name+" in "+c.file)
		project := c.project.With(c.file)
		labels[c.container.Engine.Name] = map[string]string{docker.ComposeFiles: project.Files}
		if tool != nil {
			if hash := tool.Hash(ctx, project, c.service); hash != "" {
				labels[c.container.Engine.Name][docker.ComposeHash] = hash
			}
		}
	}
	return labels, nil
}

// agreeingTool finds a Compose by which the containers were up to date before the pin. Only then may
// replacements be labelled up to date; otherwise an edit that the owner has yet to apply would be lost.
func (a *Activities) agreeingTool(ctx context.Context, h held, c composed) (compose.Tool, error) {
	tools, key := compose.Tools(), "compose@"+c.container.Engine.Name
	memo, err := a.Ledger.Memo(ctx, key, h.ID)
	if err != nil || c.err != nil {
		return nil, err
	}
	i, unknown := strconv.Atoi(memo)
	if unknown != nil {
		i = slices.IndexFunc(tools, func(t compose.Tool) bool {
			return t.Hash(ctx, c.project.With(c.file), c.service) == c.container.Label(docker.ComposeHash)
		})
		err = a.Ledger.SetMemo(ctx, key, h.ID, strconv.Itoa(i))
	}
	if i < 0 {
		return nil, err
	}
	return tools[i], err
}
