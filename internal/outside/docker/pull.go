package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/distribution/reference"
	cliconfig "github.com/docker/cli/cli/config"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/pkg/jsonmessage"
)

// Fetched is an image that is now on the engine.
type Fetched struct {
	Image
	// Digest is set if a registry holds the content.
	Digest string
	// New is set if the content was not on the engine before.
	New bool
}

// Progress is told the bytes downloaded so far, and the total known so far.
type Progress func(done, total int64)

// Fetch resolves a reference. An image that was built here is used as it is. Any other tag is pulled,
// because it may have moved.
func (e *Engine) Fetch(ctx context.Context, ref string, progress Progress) (Fetched, error) {
	local, err := e.Image(ctx, ref)
	if ignoreMissing(err) != nil {
		return Fetched{}, err
	}
	if err == nil {
		digest, err := e.RegistryDigest(ctx, local)
		if err != nil || digest == "" || strings.Contains(ref, "@") {
			return Fetched{Image: local, Digest: digest}, err
		}
	}
	before, err := e.api.ImageList(ctx, image.ListOptions{})
	if err != nil {
		return Fetched{}, e.explain("listing images", err)
	}
	if err := e.pull(ctx, ref, progress); err != nil {
		if IsUnreachable(err) {
			return Fetched{}, e.explain("", err)
		}
		return Fetched{}, fmt.Errorf("%w. Check the name and tag, and run docker login as the user of sluiced if the registry is private", e.explain("cannot pull "+ref, err))
	}
	pulled, err := e.Image(ctx, ref)
	fetched := Fetched{Image: pulled, Digest: pulled.digest(), New: true}
	for _, old := range before {
		fetched.New = fetched.New && old.ID != pulled.ID
	}
	return fetched, err
}

func (e *Engine) pull(ctx context.Context, ref string, progress Progress) error {
	credentials, err := login(ref)
	if err != nil {
		return err
	}
	stream, err := e.api.ImagePull(ctx, ref, image.PullOptions{RegistryAuth: credentials})
	if err != nil {
		return err
	}
	defer stream.Close()
	layers := map[string]jsonmessage.JSONProgress{}
	for decoder := json.NewDecoder(stream); ; {
		var message jsonmessage.JSONMessage
		if err := decoder.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if message.Error != nil { // a pull can fail after its 200
			return message.Error
		}
		if message.Status == "Downloading" && message.Progress != nil {
			layers[message.ID] = *message.Progress
			var done, total int64
			for _, layer := range layers {
				done, total = done+layer.Current, total+layer.Total
			}
			progress(done, total)
		}
	}
}

// login reads the credentials for a reference's registry as the docker command does, helpers included.
func login(ref string) (string, error) {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return "", err
	}
	host := reference.Domain(named)
	if host == "docker.io" {
		host = "https://index.docker.io/v1/"
	}
	file, err := cliconfig.Load(cliconfig.Dir())
	if err != nil {
		return "", err
	}
	found, err := file.GetAuthConfig(host)
	if err != nil {
		return "", err
	}
	return registry.EncodeAuthConfig(registry.AuthConfig{
		Username: found.Username, Password: found.Password, ServerAddress: host, IdentityToken: found.IdentityToken, RegistryToken: found.RegistryToken,
	})
}
