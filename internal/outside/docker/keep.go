package docker

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"

	"sluice/internal/release"
)

// keptTag is the tag that holds on to a version's content, whatever becomes of its own.
func keptTag(v release.Version) string {
	repository := "sluice-kept"
	if named, err := reference.ParseNormalizedNamed(Repository(v.Image)); err == nil {
		repository = reference.FamiliarName(named)
	}
	return fmt.Sprintf("%s:sluice-%.12s", repository, strings.TrimPrefix(v.ImageID, "sha256:"))
}

var keptPattern = regexp.MustCompile(`:sluice-[0-9a-f]{12}$`)

// IsKeptTag reports whether a reference is one that Keep makes.
func IsKeptTag(ref string) bool { return keptPattern.MatchString(ref) }

// Pinned is a reference that always means a version's content, once the version has been kept.
func Pinned(v release.Version) string {
	if v.Digest != "" {
		return v.Digest
	}
	return keptTag(v)
}

// Keep tags a version's content, for rollback and for Compose.
func (e *Engine) Keep(ctx context.Context, v release.Version) error {
	// Tagging again would change the time by which a build of the owner's is noticed.
	if kept, err := e.Image(ctx, keptTag(v)); ignoreMissing(err) != nil || kept.ID == v.ImageID {
		return err
	}
	return e.Retag(ctx, keptTag(v), v.ImageID)
}

// Retag points a reference at other content.
func (e *Engine) Retag(ctx context.Context, ref, id string) error {
	return e.explain("tagging "+ref, e.api.ImageTag(ctx, id, ref))
}

// Forget undoes Keep and, if Sluice pulled the version, the pull. The content goes with its last name, unless a
// container uses it.
func (e *Engine) Forget(ctx context.Context, v release.Version, pulled bool) error {
	found, err := e.Image(ctx, v.ImageID)
	if err != nil {
		return ignoreMissing(err)
	}
	ours := func(ref string) bool { return ref == keptTag(v) || pulled && SameReference(ref, v.Image) }
	// The containerd store lists a digest that was pulled by name among the tags.
	tags := slices.DeleteFunc(slices.Clone(found.tags), func(ref string) bool { return strings.Contains(ref, "@") })
	remove := slices.DeleteFunc(slices.Clone(tags), func(ref string) bool { return !ours(ref) })
	// There, removing a digest removes every tag of it too, so digests go only if no tag is the owner's.
	if pulled && len(remove) == len(tags) {
		elsewhere := func(ref string) bool { return Repository(ref) != Repository(v.Image) }
		remove = append(remove, slices.DeleteFunc(found.digests, elsewhere)...)
	}
	for _, ref := range remove {
		if err := e.unname(ctx, ref, pulled); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) unname(ctx context.Context, ref string, withParents bool) error {
	// Force takes a name off content that is in use, and leaves the content.
	_, err := e.api.ImageRemove(ctx, ref, image.RemoveOptions{PruneChildren: withParents, Force: IsKeptTag(ref)})
	if cerrdefs.IsConflict(err) {
		return nil
	}
	return e.explain("removing image "+ref, ignoreMissing(err))
}

// ForgetAllBut undoes Keep for all that is kept in some versions' repositories, except for the content that is needed.
func (e *Engine) ForgetAllBut(ctx context.Context, versions []release.Version, needed map[string]bool) error {
	repositories := map[string]bool{}
	for _, v := range versions {
		repositories[Repository(keptTag(v))] = true
	}
	images, err := e.api.ImageList(ctx, image.ListOptions{})
	for _, found := range images {
		for _, tag := range found.RepoTags {
			if needed[found.ID] || !IsKeptTag(tag) || !repositories[Repository(tag)] {
				continue
			}
			if err := e.unname(ctx, tag, false); err != nil {
				return err
			}
		}
	}
	return e.explain("listing images", err)
}
