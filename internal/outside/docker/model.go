package docker

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
)

// Model is all that it takes to make containers like one that may since have gone. It holds secrets.
type Model struct {
	Info container.InspectResponse `json:"info"`
	// Defaults are those of the container's image.
	Defaults dockerspec.DockerOCIImageConfig `json:"defaults"`
	Extras   Extras                          `json:"extras"`
	Files    []File                          `json:"files,omitempty"`
}

// Extras is what Compose gives a container without telling Docker.
type Extras struct {
	// Paths are the secrets and configs that Compose copies into the container's own layer.
	Paths     []string `json:"paths,omitempty"`
	PostStart []Hook   `json:"postStart,omitempty"`
	PreStop   []Hook   `json:"preStop,omitempty"`
}

// Empty reports whether there are none.
func (x Extras) Empty() bool { return len(x.Paths)+len(x.PostStart)+len(x.PreStop) == 0 }

// Extras returns those that the container was cloned with, or given by WithExtras.
func (c Container) Extras() (x Extras) {
	_ = json.Unmarshal([]byte(c.Label(labelExtras)), &x) // most containers have none
	return x
}

// WithExtras describes the container as having extras, which its clones get and Stop honours.
func (c Container) WithExtras(x Extras) Container {
	if x.Empty() {
		return c
	}
	encoded, _ := json.Marshal(x) // strings always encode
	return c.withLabels(map[string]string{labelExtras: string(encoded)})
}

// WithExplicit describes the container as having been given those of the NAME=value pairs that it has. They
// would otherwise be taken for its image's defaults, if they equal those.
func (c Container) WithExplicit(pairs []string) Container {
	names := strings.Split(c.Label(labelExplicit), ",")
	for _, pair := range pairs {
		if name, _, _ := strings.Cut(pair, "="); slices.Contains(c.info.Config.Env, pair) {
			names = append(names, name)
		}
	}
	return c.withLabels(map[string]string{labelExplicit: strings.Join(names, ",")})
}

// StandingFor describes a container that Compose made under another service's name as one of a replica's service.
func (c Container) StandingFor(replica Container) Container {
	settings := *c.info.NetworkSettings
	settings.Networks = maps.Clone(settings.Networks)
	for name, endpoint := range settings.Networks {
		if endpoint = endpoint.Copy(); slices.Contains(endpoint.Aliases, c.Name()) {
			endpoint.Aliases = slices.DeleteFunc(endpoint.Aliases, func(alias string) bool { return alias == c.Name() })
			endpoint.Aliases = append(endpoint.Aliases, c.Name(), replica.Label(ComposeService))
		}
		settings.Networks[name] = endpoint
	}
	c.info.NetworkSettings = &settings
	return c.withLabels(map[string]string{ComposeService: replica.Label(ComposeService), ComposeFiles: replica.Label(ComposeFiles)})
}

// withLabels describes the container as having more labels. The engine is not told.
func (c Container) withLabels(labels map[string]string) Container {
	config := *c.info.Config
	config.Labels = map[string]string{}
	maps.Copy(config.Labels, c.info.Config.Labels)
	maps.Copy(config.Labels, labels)
	c.info.Config = &config
	return c
}

// Model records the container's settings.
func (c Container) Model(ctx context.Context) (Model, error) {
	image, err := c.OwnImage(ctx)
	if err != nil {
		return Model{}, err
	}
	m := Model{Info: c.info, Defaults: image.config, Extras: c.Extras()}
	m.Files, err = c.readFiles(ctx, m.Extras.Paths)
	return m, err
}

// container lets the model be read as a container is. It has no engine to act on.
func (m Model) container() Container { return Container{info: m.Info} }

// Label returns a label's value.
func (m Model) Label(name string) string { return m.container().Label(name) }

// SharesNetworkStack is as for a container.
func (m Model) SharesNetworkStack() bool { return m.container().SharesNetworkStack() }

// Env returns the variables that the owner set.
func (m Model) Env() map[string]string { return m.container().ExplicitEnv(Image{config: m.Defaults}) }

// OwnImage returns the image that the container runs. The containerd store drops an image when a build
// takes its last tag, even while it runs. Its defaults are then worked out from the image that took the tag.
func (c Container) OwnImage(ctx context.Context) (Image, error) {
	image, err := c.Engine.Image(ctx, c.ImageID())
	if !cerrdefs.IsNotFound(err) {
		return image, err
	}
	successor, err := c.Engine.Image(ctx, c.Image())
	if ignoreMissing(err) != nil {
		return Image{}, err
	}
	return Image{Reference: c.Image(), ID: c.ImageID(), config: likelyDefaults(*c.info.Config, successor.config)}, nil
}

// likelyDefaults guesses a lost image's defaults from its successor's. A setting that differs counts as the
// owner's, except for labels that the successor also has, and for the variables that follow the owner's.
func likelyDefaults(own container.Config, successor dockerspec.DockerOCIImageConfig) dockerspec.DockerOCIImageConfig {
	defaults := successor
	defaults.Labels = maps.Clone(own.Labels)
	maps.DeleteFunc(defaults.Labels, func(name, _ string) bool {
		_, shared := successor.Labels[name]
		return !shared
	})
	// Docker lists the owner's variables first, and then the image's in their own order.
	position := func(pair string) int {
		name, _, _ := strings.Cut(pair, "=")
		return slices.IndexFunc(successor.Env, func(other string) bool { return strings.HasPrefix(other, name+"=") })
	}
	first, next := len(own.Env), len(successor.Env)
	for i, pair := range slices.Backward(own.Env) {
		at := position(pair)
		if at >= next {
			break
		}
		if at >= 0 {
			first, next = i, at
		}
		if at == 0 {
			break
		}
	}
	defaults.Env = own.Env[first:]
	return defaults
}
