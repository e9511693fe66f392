package docker

import (
	"cmp"
	"io"
	"os"

	cliconfig "github.com/docker/cli/cli/config"
	clicontext "github.com/docker/cli/cli/context"
	"github.com/docker/cli/cli/context/store"
)

// contextHost is the address of the docker command's current context, which Docker Desktop and rootless
// Docker rely on, or "" for the default.
func contextHost() string {
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), cliconfig.LoadDefaultConfigFile(io.Discard).CurrentContext)
	endpoint := store.EndpointTypeGetter("docker", func() any { return &clicontext.EndpointMetaBase{} })
	metadata, _ := store.New(cliconfig.ContextStoreDir(), store.NewConfig(nil, endpoint)).GetMetadata(name) // the default context is not stored
	docker, _ := metadata.Endpoints["docker"].(clicontext.EndpointMetaBase)
	return docker.Host
}
