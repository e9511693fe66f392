package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/outside/compose"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

func (c composed) sampleName() string { return c.project.Name + "-" + c.service + "-sluice-sample" }

// sample has Compose make a container from the files as they are now, and returns its settings.
// The container never runs.
func (c composed) sample(ctx context.Context, r compose.Resolved, imageID string) (m docker.Model, err error) {
	defer takeTurn(c.sampleName())()
	if err := c.discardSample(ctx); err != nil {
		return m, err
	}
	defer func() { err = errors.Join(err, c.discardSample(context.WithoutCancel(ctx))) }()
	exists := func(section, name string) bool {
		return section == "networks" && c.engine().HasNetwork(ctx, name) || section == "volumes" && c.engine().HasVolume(ctx, name)
	}
	if err := r.CreateSample(ctx, c.sampleName(), imageID, exists); err != nil {
		return m, err
	}
	made, err := c.engine().Inspect(ctx, c.sampleName())
	if err != nil {
		return m, err
	}
	if m, err = described(made, r).StandingFor(c.container).Model(ctx); err != nil {
		return m, err
	}
	m.Files = nil // Compose would copy them only when it started the container
	for _, copied := range r.Copies {
		content, err := r.Content(ctx, copied)
		if err != nil {
			return m, err
		}
		if content != "" {
			m.Files = append(m.Files, docker.File{Path: copied.Path, Mode: copied.Mode, UID: copied.UID, GID: copied.GID, Content: []byte(content)})
		}
	}
	return m, nil
}

func (c composed) discardSample(ctx context.Context) error {
	made, err := c.engine().Inspect(ctx, c.sampleName())
	if docker.IsMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	return made.Discard(ctx)
}

// unresolved returns an error if the files use variables that the owner's shell may have, and sluiced has not.
func (c composed) unresolved(r compose.Resolved) error {
	missing := slices.Clone(r.Unset)
	for name, value := range r.Env {
		if _, live := c.container.Env()[name]; value == nil && live {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	return fmt.Errorf("its files use %s, which sluiced has no value for. Set each in the project's .env, even if to nothing",
		strings.Join(missing, ", "))
}

// hash is the label that Compose would give the containers now.
func (c composed) hash(ctx context.Context) (string, error) {
	var shared compose.Shared
	shared.VolumesFrom, shared.Ipc, shared.Pid = c.container.Shared()
	return c.project.With(c.pin.File).Hash(ctx, c.service, shared)
}

// upToDate reports whether Compose would leave the containers' settings alone.
func (c composed) upToDate(ctx context.Context) (bool, error) {
	hash, err := c.hash(ctx)
	return err == nil && hash == c.container.Label(docker.ComposeHash), err
}

// edits names the settings in which the files differ from a model, or else from the containers, apart from the
// image and the variables that releases have set.
func (s Systems) edits(
	ctx context.Context, p roster.Pool, c composed, r compose.Resolved, v release.Version, m *docker.Model,
) ([]string, error) {
	if m == nil {
		if same, err := c.upToDate(ctx); same || err != nil {
			return nil, err
		}
		own, err := c.model(ctx, r)
		if err != nil {
			return nil, err
		}
		m = &own
	}
	if err := c.unresolved(r); err != nil {
		return nil, err
	}
	// With the same image on both sides, its defaults cannot be taken for settings.
	image, err := c.engine().Image(ctx, m.Info.Image)
	if err != nil && !docker.IsMissing(err) {
		return nil, err
	}
	sample, err := c.sample(ctx, r, cmp.Or(image.ID, v.ImageID))
	if err != nil {
		return nil, err
	}
	originals, err := s.Ledger.Originals(ctx, p.Name)
	live := p.State.Live
	standing, _ := roster.SortVariables(live.Env, live, originals, sample.Env())
	return c.differences(r, *m, sample, standing), err
}

// model records the containers' settings.
func (c composed) model(ctx context.Context, r compose.Resolved) (docker.Model, error) {
	if c.container.Role() == "" {
		return described(c.container, r).Model(ctx)
	}
	return c.container.Model(ctx)
}

func (c composed) differences(r compose.Resolved, own, sample docker.Model, released map[string]string) []string {
	env := setting(released)
	names := docker.Differences(own.Settings(env), sample.Settings(env))
	if r.ContainerName != "" && r.ContainerName != c.container.OwnName() {
		names = append(names, "container_name")
	}
	return names
}

// setting is the change that sets variables.
func setting(env map[string]string) map[string]*string {
	change := map[string]*string{}
	for name, value := range env {
		change[name] = &value
	}
	return change
}
