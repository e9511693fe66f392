package docker

import (
	"cmp"
	"slices"

	"github.com/docker/go-connections/nat"
)

// PortHints is all that says which port a container listens on.
type PortHints struct {
	Command []string
	// Variable is the value of PORT.
	Variable string
	// Chosen are the ports that the owner exposes or publishes, and Exposed those of the image.
	Chosen, Exposed []int
}

// PortHints describes a container of an image that has the model's settings, and some variables besides.
func (m Model) PortHints(image Image, env map[string]string) PortHints {
	own := m.blueprint(nil).config
	hints := PortHints{Command: slices.Concat(own.Entrypoint, own.Cmd), Variable: cmp.Or(env["PORT"], m.Env()["PORT"], image.Env()["PORT"])}
	if len(own.Entrypoint) == 0 {
		hints.Command = slices.Concat(image.config.Entrypoint, []string(own.Cmd))
	}
	if len(own.Entrypoint)+len(own.Cmd) == 0 {
		hints.Command = append(hints.Command, image.config.Cmd...)
	}
	for port := range own.ExposedPorts {
		hints.Chosen = append(hints.Chosen, port.Int())
	}
	for port := range image.config.ExposedPorts {
		hints.Exposed = append(hints.Exposed, nat.Port(port).Int())
	}
	return hints
}
