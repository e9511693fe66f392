package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/docker/go-units"

	"sluice/internal/docker"
	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// Fetch resolves a reference on one host.
func (s Systems) Fetch(ctx context.Context, p roster.Pool, engine *docker.Engine, ref string, note func(string)) (docker.Fetched, error) {
	before, _ := engine.Image(ctx, ref) // there may be none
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
	if before.ID == p.State.Live.ImageID && before.ID != fetched.ID {
		if err := engine.Retag(ctx, ref, before.ID); err != nil {
			return fetched, err
		}
	}
	if fetched.New {
		err = s.Ledger.AddPull(ctx, ledger.Pull{Host: engine.Name, ImageID: fetched.ID, Service: p.Name, Image: ref})
	}
	return fetched, err
}

// Distribute gives a host the same content that the source has.
func (s Systems) Distribute(ctx context.Context, p roster.Pool, v release.Version, source, to *docker.Engine, note func(string)) error {
	if _, err := to.Image(ctx, v.ImageID); !docker.IsRefusal(err) {
		return err
	}
	if v.Digest != "" {
		if _, err := s.Fetch(ctx, p, to, v.Digest, note); err != nil {
			return err
		}
	} else {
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

// PruneImages lets go of the images that no service can roll back to. It deletes only those that
// Sluice itself brought to the host.
func (j Job) PruneImages(ctx context.Context) error {
	services, err := j.Ledger.Services(ctx)
	if err != nil {
		return err
	}
	needed := map[string]bool{}
	for _, s := range services {
		for _, v := range append(s.Past, s.Live) {
			needed[v.ImageID] = true
		}
	}
	running, err := j.Ledger.Unfinished(ctx, "")
	if err != nil {
		return err
	}
	for _, r := range running {
		needed[r.Canary.ImageID] = true
	}
	pulls, err := j.Ledger.Pulls(ctx, j.Service)
	if err != nil {
		return err
	}
	recent, err := j.Ledger.History(ctx, ledger.Filter{Services: []string{j.Service}})
	if err != nil {
		return err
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
		for _, r := range slices.CompactFunc(slices.Clone(recent), func(x, y release.Release) bool { return x.Baseline.ImageID == y.Baseline.ImageID }) {
			if id := r.Baseline.ImageID; id != "" && !needed[id] {
				if err := engine.Forget(ctx, r.Baseline, false); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
