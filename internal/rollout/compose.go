package rollout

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

// Unpinnable explains each of a pool's Compose services whose version cannot be pinned.
func Unpinnable(p roster.Pool) (warnings []string) {
	for _, c := range composedIn(p) {
		if c.err != nil {
			warnings = append(warnings, c.unpinned(c.err))
		}
	}
	return warnings
}

// PinBaseline keeps the baseline's image for rollback, and holds Compose to it: the tag in the owner's
// file may already stand for the canary. It runs before a release, and again after one that is withdrawn.
func (j Job) PinBaseline(ctx context.Context) error {
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil {
		return err
	}
	for _, engine := range j.Roster.Engines(j.Settings) {
		if err := engine.Keep(ctx, j.Baseline); err != nil && !docker.IsRefusal(err) { // a host may run none of it
			return err
		}
	}
	for _, c := range composedIn(p) {
		image := docker.Pinned(j.Baseline)
		// Pinning the reference that Compose already has spares the containers a needless recreation.
		// Once a canary has failed, a tag that moves is too likely to bring it back.
		own := c.container.Image()
		moves := docker.Tag(own) == "latest" || docker.Tag(own) == docker.Tag(j.Canary.Image) && j.Canary.ImageID != j.Baseline.ImageID
		if c.container.Role() == "" && (!moves || j.Phase != release.Aborting) {
			if found, err := c.container.Engine.Image(ctx, own); err == nil && found.ID == j.Baseline.ImageID {
				image = own
			}
		}
		_ = c.pin(image, nil) // preflight has warned, and PinVersion reports it
	}
	return nil
}

// PinVersion writes the promoted version where Compose will read it.
func (j Job) PinVersion(ctx context.Context) (ComposeLabels, error) {
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil {
		return nil, err
	}
	env, err := j.envChange(ctx)
	if err != nil {
		return nil, err
	}
	for _, engine := range j.Roster.Engines(j.Settings) {
		if err := engine.Keep(ctx, j.Canary); err != nil && !docker.IsRefusal(err) {
			return nil, err
		}
	}
	labels := ComposeLabels{}
	for _, c := range composedIn(p) {
		tool, err := j.agreeingTool(ctx, c)
		if err != nil {
			return nil, err
		}
		if err := c.pin(docker.Pinned(j.Canary), env); err != nil {
			j.Mention(ctx, release.EventWarning, c.unpinned(err))
			if err := j.Ledger.SetDrift(ctx, j.Service, c.unpinned(err)); err != nil {
				return nil, err
			}
			continue
		}
		j.Mention(ctx, release.EventNote, "pinned "+j.Canary.Name+" in "+c.file)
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
func (j Job) agreeingTool(ctx context.Context, c composed) (compose.Tool, error) {
	tools, key := compose.Tools(), "compose@"+c.container.Engine.Name
	memo, err := j.Ledger.Memo(ctx, key, j.ID)
	if err != nil || c.err != nil {
		return nil, err
	}
	i, unknown := strconv.Atoi(memo)
	if unknown != nil {
		i = slices.IndexFunc(tools, func(t compose.Tool) bool {
			return t.Hash(ctx, c.project.With(c.file), c.service) == c.container.Label(docker.ComposeHash)
		})
		err = j.Ledger.SetMemo(ctx, key, j.ID, strconv.Itoa(i))
	}
	if i < 0 {
		return nil, err
	}
	return tools[i], err
}
