package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/docker/go-units"

	"sluice/internal/ledger"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// recentReleases is how far back a promotion looks for images to let go of.
const recentReleases = 50

// Fetch resolves a reference on one host.
func (s Systems) Fetch(ctx context.Context, p roster.Pool, engine *docker.Engine, ref string, note func(string)) (docker.Fetched, error) {
	before, _ := engine.Image(ctx, ref) // there may be none
	if aside, err := s.fetchAside(ctx, p, engine, before); err != nil || aside.ID != "" {
		return aside, err
	}
	// The tag means the live version, or one that the owner has pulled for their next "compose up".
	held, chosen := p.State.Live, before.ID != "" && before.ID == p.State.Live.ImageID
	if before.ID != "" && !chosen && docker.SameReference(ref, held.Image) && slices.ContainsFunc(p.Own, docker.Container.Composed) {
		held, chosen = release.Version{Image: ref, ImageID: before.ID}, true
		defer s.forgetUnlessNeeded(ctx, engine, held)
	}
	if chosen { // the containerd store would drop it with its last tag
		if err := engine.Keep(ctx, held); err != nil {
			return docker.Fetched{}, err
		}
	}
	noted, every := time.Now(), 2*time.Second
	fetched, err := engine.Fetch(ctx, ref, func(done, total int64) {
		if time.Since(noted) > every {
			note(fmt.Sprintf("pulling %s: %s of %s", ref, units.HumanSize(float64(done)), units.HumanSize(float64(total))))
			noted, every = time.Now(), every*5/4
		}
	})
	if err != nil {
		return fetched, err
	}
	// A pull must not change what the baseline's tag means to Compose: the release may yet be refused.
	if chosen && before.ID != fetched.ID {
		if err := engine.Keep(ctx, release.Version{Image: ref, ImageID: fetched.ID}); err != nil {
			return fetched, err
		}
		if err := engine.Retag(ctx, ref, before.ID); err != nil {
			return fetched, err
		}
	}
	if fetched.New {
		err = s.Ledger.AddPull(ctx, ledger.Pull{Host: engine.Name, ImageID: fetched.ID, Service: p.Name, Image: ref})
	}
	return fetched, err
}

// forgetUnlessNeeded takes Sluice's tag off content that it held only for a moment. A failure leaves a spare tag, which "sluice forget" removes.
func (s Systems) forgetUnlessNeeded(ctx context.Context, engine *docker.Engine, v release.Version) {
	if needed, err := s.neededImages(ctx, ""); err == nil && !needed[v.ImageID] {
		_ = engine.Forget(ctx, v, false)
	}
}

// fetchAside returns the build that the owner last gave a tag, if Sluice has moved the tag since and no pull would find it.
func (s Systems) fetchAside(ctx context.Context, p roster.Pool, engine *docker.Engine, now docker.Image) (docker.Fetched, error) {
	aside, err := s.setAside(ctx, p.Name, engine, now)
	if err != nil || aside.ID == "" {
		return docker.Fetched{}, err
	}
	digest, err := engine.RegistryDigest(ctx, aside)
	if digest != "" && p.State.Live.Digest != "" {
		return docker.Fetched{}, err
	}
	return docker.Fetched{Image: aside, Digest: digest}, err
}

// Distribute gives a host the same content that the source has.
func (s Systems) Distribute(ctx context.Context, p roster.Pool, v release.Version, source, to *docker.Engine, note func(string)) error {
	if _, err := to.Image(ctx, v.ImageID); !docker.IsRefusal(err) {
		return err
	}
	switch {
	case v.Digest != "":
		if _, err := s.Fetch(ctx, p, to, v.Digest, note); err != nil {
			return err
		}
	case source == to:
		_, err := to.Image(ctx, v.ImageID)
		return fmt.Errorf("the image of %s has been deleted, and no registry holds it: %w", v.Name, err)
	default:
		note(fmt.Sprintf("copying %s to host %s", v.Image, to.Name))
		if err := source.CopyImage(ctx, v.ImageID, to); err != nil {
			return err
		}
		if err := s.Ledger.AddPull(ctx, ledger.Pull{Host: to.Name, ImageID: v.ImageID, Service: p.Name, Image: v.Image}); err != nil {
			return err
		}
	}
	if _, err := to.Image(ctx, v.ImageID); err != nil {
		return fmt.Errorf("host %s does not have the content that %s has for %s. All hosts need the same platform and image store: %w", to.Name, source.Name, v.Image, err)
	}
	return nil
}

// neededImages is the content that any service but one runs, is releasing, can roll back to, or has had set aside.
func (s Systems) neededImages(ctx context.Context, except string) (map[string]bool, error) {
	services, err := s.Ledger.Services(ctx)
	if err != nil {
		return nil, err
	}
	needed := map[string]bool{}
	for _, service := range slices.DeleteFunc(services, func(other ledger.Service) bool { return other.Name == except }) {
		for _, v := range append(service.Past, service.Live) {
			needed[v.ImageID] = true
		}
		pins, err := s.Ledger.Pins(ctx, service.Name)
		if err != nil {
			return nil, err
		}
		for _, pin := range pins {
			needed[pin.Aside.ImageID] = true
		}
	}
	running, err := s.Ledger.Unfinished(ctx, "")
	for _, r := range running {
		needed[r.Canary.ImageID] = needed[r.Canary.ImageID] || r.Service != except
	}
	return needed, err
}

// PruneImages lets go of the images that no service can roll back to. It removes only the names that Sluice
// itself gave or pulled.
func (j Job) PruneImages(ctx context.Context) error {
	needed, err := j.neededImages(ctx, "")
	if err != nil {
		return err
	}
	pulls, err := j.Ledger.Pulls(ctx, j.Service)
	if err != nil {
		return err
	}
	recent, err := j.Ledger.History(ctx, ledger.Filter{Services: []string{j.Service}, Limit: recentReleases})
	if err != nil {
		return err
	}
	former := map[[2]string]release.Version{}
	for _, r := range recent {
		for _, v := range []release.Version{r.Baseline, r.Canary} {
			former[[2]string{docker.Repository(v.Image), v.ImageID}] = v
		}
	}
	for _, engine := range j.Roster.Engines(j.Settings) {
		for _, pull := range pulls {
			if pull.Host == engine.Name && !needed[pull.ImageID] {
				if err := engine.Forget(ctx, release.Version{Image: pull.Image, ImageID: pull.ImageID}, true); err != nil {
					return err
				}
				if err := j.Ledger.ForgetPull(ctx, pull); err != nil {
					return err
				}
			}
		}
		for _, v := range former {
			if v.ImageID != "" && !needed[v.ImageID] {
				if err := engine.Forget(ctx, v, false); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
