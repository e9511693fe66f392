package docker

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"sluice/internal/release"
)

// Image is what an engine reported about one image.
type Image struct {
	// Reference is what the image was asked for by.
	Reference string
	ID        string

	// Content is the digest of the manifest that runs here, or the ID in the classic store. Unlike the ID in the
	// containerd store, it leaves out the attestations that make every build differ.
	Content string
	// Tagged is when the image was last given a name.
	Tagged time.Time

	tags, digests []string
	// containerd is set for the image store in which local builds have digests too.
	containerd bool
	config     dockerspec.DockerOCIImageConfig
}

// Env returns the image's default variables.
func (i Image) Env() map[string]string { return envMap(i.config.Env) }

// Label returns a label's value.
func (i Image) Label(name string) string { return i.config.Labels[name] }

// digest is the image's pullable reference in the repository that it was asked for by, or "".
func (i Image) digest() string {
	for _, digest := range i.digests {
		if Repository(digest) == Repository(i.Reference) {
			return digest
		}
	}
	return ""
}

// Image reads a local image.
func (e *Engine) Image(ctx context.Context, ref string) (Image, error) {
	info, err := e.api.ImageInspect(ctx, ref)
	if err != nil {
		return Image{}, e.explain("reading image "+ref, err)
	}
	found := Image{
		Reference: ref, ID: info.ID, Content: info.ID, Tagged: info.Metadata.LastTagTime,
		tags: info.RepoTags, digests: info.RepoDigests, containerd: info.Descriptor != nil,
	}
	if info.Config != nil {
		found.config = *info.Config
	}
	if found.containerd && info.Descriptor.MediaType != ocispec.MediaTypeImageManifest {
		found.Content, err = e.runnableManifest(ctx, info.ID)
	}
	return found, err
}

func (e *Engine) runnableManifest(ctx context.Context, id string) (string, error) {
	info, err := e.api.ImageInspect(ctx, id, client.ImageInspectWithManifests(true))
	for _, m := range info.Manifests {
		native := m.ImageData == nil || m.ImageData.Platform.Architecture == info.Architecture
		if m.Kind == image.ManifestKindImage && m.Available && native {
			return m.ID, nil
		}
	}
	return id, e.explain("reading image "+id, err)
}

// ImageOf returns a version's content, under its own reference unless that has moved.
func (e *Engine) ImageOf(ctx context.Context, v release.Version) (Image, error) {
	for _, ref := range []string{v.Image, v.Digest, keptTag(v)} {
		if found, err := e.Image(ctx, ref); ref != "" && err == nil && found.ID == v.ImageID {
			return found, nil
		}
	}
	return e.Image(ctx, v.ImageID)
}

// Repository is a reference without its tag or digest, in full, or "" if it is not a valid one.
func Repository(ref string) string {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil || strings.HasPrefix(ref, "sha256:") {
		return ""
	}
	return named.Name()
}

// Tag is a reference's tag, or "" if it has only a digest.
func Tag(ref string) string {
	if Repository(ref) != "" {
		named, _ := reference.ParseNormalizedNamed(ref)
		if tagged, ok := reference.TagNameOnly(named).(reference.Tagged); ok {
			return tagged.Tag()
		}
	}
	return ""
}

// SameReference reports whether two references differ only in what Docker fills in, as app and app:latest do.
func SameReference(a, b string) bool {
	x, errX := reference.ParseDockerRef(a)
	y, errY := reference.ParseDockerRef(b)
	return a == b || errX == nil && errY == nil && x.String() == y.String()
}

// CopyImage streams an image that no registry holds to another engine.
func (e *Engine) CopyImage(ctx context.Context, id string, to *Engine) error {
	archive, err := e.api.ImageSave(ctx, []string{id})
	if err != nil {
		return e.explain("saving image "+id, err)
	}
	defer archive.Close()
	loaded, err := to.api.ImageLoad(ctx, archive)
	if err != nil {
		return to.explain("loading image "+id, err)
	}
	defer loaded.Body.Close()
	_, err = io.Copy(io.Discard, loaded.Body) // the caller's next look at the image tells whether it came
	return err
}
