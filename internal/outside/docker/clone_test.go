package docker

import (
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
)

func TestOnlyTheOwnersChoicesOutliveTheOldImage(t *testing.T) {
	var image Image
	image.config.Entrypoint, image.config.Cmd, image.config.StopSignal = []string{"/app"}, []string{"serve"}, "SIGQUIT"
	image.config.Healthcheck = &container.HealthConfig{Test: []string{"CMD", "/check"}, Interval: time.Second, StartInterval: time.Second}
	own := func(change func(*container.Config)) container.Config {
		cfg := container.Config{Entrypoint: []string{"/app"}, Cmd: []string{"serve"}, StopSignal: "SIGQUIT", Hostname: "0123456789ab", Healthcheck: new(*image.config.Healthcheck)}
		change(&cfg)
		return Container{info: container.InspectResponse{Config: &cfg, ContainerJSONBase: &container.ContainerJSONBase{ID: "0123456789abcdef"}}}.ownConfig(image)
	}

	plain := own(func(*container.Config) {})
	assert.Empty(t, append(plain.Entrypoint, plain.Cmd...))
	assert.Empty(t, plain.StopSignal+plain.Hostname)
	assert.Zero(t, *plain.Healthcheck)

	assert.Equal(t, container.HealthConfig{Interval: time.Minute}, *own(func(c *container.Config) { c.Healthcheck.Interval = time.Minute }).Healthcheck)
	assert.EqualValues(t, []string{"serve"}, own(func(c *container.Config) { c.Entrypoint = []string{"/wrap"} }).Cmd, "an entrypoint suppresses the image's command")
	assert.EqualValues(t, []string{""}, own(func(c *container.Config) { c.Entrypoint = nil }).Entrypoint, "a cleared entrypoint stays cleared")
}

func TestALostImagesVariablesAreToldFromTheOwners(t *testing.T) {
	var successor Image
	successor.config.Env = []string{"PATH=/bin", "LEVEL=info", "VERSION=2"}
	for _, c := range []struct{ container, inherited []string }{
		{[]string{"DB=x", "PATH=/bin", "LEVEL=info", "VERSION=1"}, []string{"PATH=/bin", "LEVEL=info", "VERSION=1"}},
		{[]string{"DB=x", "LEVEL=debug", "PATH=/bin", "VERSION=1"}, []string{"PATH=/bin", "VERSION=1"}},
		{[]string{"DB=x", "PATH=/bin", "DROPPED=1", "VERSION=1"}, []string{"PATH=/bin", "DROPPED=1", "VERSION=1"}},
		{[]string{"DB=x"}, []string{}},
	} {
		assert.Equal(t, c.inherited, likelyDefaults(container.Config{Env: c.container}, successor.config).Env)
	}
}
