package docker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"
)

// identityAPI is the first version of the API that tells a pulled image from a built one.
const identityAPI = "1.53"

// RegistryDigest returns the reference by which a local image can be pulled, or "" if it has never been
// in the repository that it is named after.
func (e *Engine) RegistryDigest(ctx context.Context, local Image) (string, error) {
	digest := local.digest()
	if !local.containerd || digest == "" { // the classic store gives digests only to what was pulled or pushed
		return digest, nil
	}
	ping, err := e.api.Ping(ctx)
	if err != nil {
		return "", e.explain("ping", err)
	}
	inRegistry := e.wasInRegistry
	if versions.LessThan(ping.APIVersion, identityAPI) {
		inRegistry = e.isInRegistry
	}
	if found, err := inRegistry(ctx, digest); !found {
		return "", err
	}
	return digest, nil
}

// registryPort matches the part of a name that the engine leaves out of its record.
var registryPort = regexp.MustCompile(`:\d+/`)

// wasInRegistry reads the engine's own record of pulls and pushes.
func (e *Engine) wasInRegistry(ctx context.Context, digest string) (bool, error) {
	var raw bytes.Buffer
	if _, err := e.identities.ImageInspect(ctx, digest, client.ImageInspectWithRawResponse(&raw)); err != nil {
		return false, e.explain("reading image "+digest, err)
	}
	var info struct {
		Identity struct{ Pull []struct{ Repository string } }
	}
	err := json.Unmarshal(raw.Bytes(), &info)
	for _, pull := range info.Identity.Pull {
		if registryPort.ReplaceAllString(pull.Repository, "/") == registryPort.ReplaceAllString(Repository(digest), "/") {
			return true, nil
		}
	}
	return false, err
}

// isInRegistry asks the registry, for an engine that keeps no record. A name such as "shop" is far more
// likely to be a local build than an image on Docker Hub, so there any failure means no.
func (e *Engine) isInRegistry(ctx context.Context, digest string) (bool, error) {
	credentials, err := login(digest)
	if err == nil {
		_, err = e.api.DistributionInspect(ctx, digest, credentials)
	}
	unknown := cerrdefs.IsNotFound(err) || err != nil && strings.Contains(err.Error(), "manifest unknown")
	if err == nil || unknown || strings.HasPrefix(Repository(digest), "docker.io/") {
		return err == nil, nil
	}
	return false, fmt.Errorf("cannot tell whether %s was built here or pulled, because its registry does not answer: %w", digest, err)
}
