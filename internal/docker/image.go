package docker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"

	"sluice/internal/release"
)

// Image is what an engine reported about one image.
type Image struct {
	// Reference is what the image was asked for by.
	Reference string
	ID        string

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
	found := Image{Reference: ref, ID: info.ID, tags: info.RepoTags, digests: info.RepoDigests, containerd: info.Descriptor != nil}
	if info.Config != nil {
		found.config = *info.Config
	}
	return found, nil
}

// ImageOf returns a version's content, under its own reference unless that has moved.
func (e *Engine) ImageOf(ctx context.Context, v release.Version) (Image, error) {
	for _, ref := range []string{v.Image, Pinned(v)} {
		if found, err := e.Image(ctx, ref); err == nil && found.ID == v.ImageID {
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

// keptTag is the tag that keeps a version's content from being pruned, whatever becomes of its own.
func keptTag(v release.Version) string {
	repository := "sluice-kept"
	if named, err := reference.ParseNormalizedNamed(Repository(v.Image)); err == nil {
		repository = reference.FamiliarName(named)
	}
	return fmt.Sprintf("%s:sluice-%.12s", repository, strings.TrimPrefix(v.ImageID, "sha256:"))
}

// Pinned is a reference that always means a version's content, once the version has been kept.
func Pinned(v release.Version) string { return cmp.Or(v.Digest, keptTag(v)) }

// Keep tags a version's content, for rollback and for Compose.
func (e *Engine) Keep(ctx context.Context, v release.Version) error {
	return e.Retag(ctx, keptTag(v), v.ImageID)
}

// Retag points a reference at other content.
func (e *Engine) Retag(ctx context.Context, ref, id string) error {
	return e.explain("tagging "+ref, e.api.ImageTag(ctx, id, ref))
}

// Forget undoes Keep. It deletes the content only if Sluice pulled it, and nothing else names or runs it.
func (e *Engine) Forget(ctx context.Context, v release.Version, pulled bool) error {
	found, err := e.Image(ctx, v.ImageID)
	if err != nil {
		return ignoreMissing(err)
	}
	ours := []string{keptTag(v)}
	if pulled {
		ours = append(ours, slices.DeleteFunc(slices.Concat(found.tags, found.digests), func(ref string) bool {
			return Repository(ref) != Repository(v.Image) || Tag(ref) != "" && Tag(ref) != Tag(v.Image)
		})...)
	} else if len(found.tags) == 1 {
		return nil // removing the last tag would delete the content
	}
	for _, ref := range ours {
		if _, err := e.api.ImageRemove(ctx, ref, image.RemoveOptions{PruneChildren: pulled}); ignoreMissing(err) != nil && !cerrdefs.IsConflict(err) {
			return e.explain("removing image "+ref, err)
		}
	}
	return nil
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
