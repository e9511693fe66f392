package roster

import (
	"errors"
	"maps"
	"slices"

	"sluice/internal/config"
	"sluice/internal/docker"
	"sluice/internal/ledger"
	"sluice/internal/release"
)

// Pool is a service's containers at one moment, sorted by the part they play.
type Pool struct {
	Name    string
	Service config.Service
	State   ledger.Service
	// Release holds the service's lock and has passed preflight. It is nil if none has.
	Release *release.Release

	// Own are the containers that the configuration names, running or not.
	Own []docker.Container
	// Kept are earlier canaries that now serve as the baseline.
	Kept []docker.Container
	// Canaries belong to Release.
	Canaries []docker.Container
	// Others carry this service's canary label, but have no part to play.
	Others []docker.Container

	// Unseen holds the error of each host that did not answer.
	Unseen map[string]error
}

// Err joins the errors of the hosts that did not answer.
func (p Pool) Err() error { return errors.Join(slices.Collect(maps.Values(p.Unseen))...) }

// Baseline lists the containers that the canaries are compared with.
func (p Pool) Baseline() []docker.Container { return slices.Concat(p.Own, p.Kept) }

// Committed reports whether the running release has passed the point of no return.
func (p Pool) Committed() bool {
	return p.Release != nil && p.State.Live.Identity() == p.Release.Canary.Identity()
}

// Templates returns the baseline containers that canaries may be cloned from, the fit ones if there are any.
func (p Pool) Templates() []docker.Container {
	// A kept canary lacks the ports and names of the owner's containers, and may have canary_env.
	for _, candidates := range [][]docker.Container{Fit(p.Own), p.Own, Fit(p.Kept)} {
		if len(candidates) > 0 {
			return candidates
		}
	}
	return p.Kept
}

// Fit selects the containers that can serve.
func Fit(containers []docker.Container) []docker.Container {
	return slices.DeleteFunc(slices.Clone(containers), func(c docker.Container) bool { return !c.Fit() })
}

// Runs reports whether a container runs a version.
func Runs(c docker.Container, v release.Version) bool {
	env := c.Env()
	for name, value := range v.Env {
		if actual, set := env[name]; !set || actual != value {
			return false
		}
	}
	return c.ImageID() == v.ImageID
}

// Foreign lists the running baseline containers that do not run the live version.
func (p Pool) Foreign() []docker.Container {
	return slices.DeleteFunc(slices.Clone(p.Own), func(c docker.Container) bool { return !c.Running() || Runs(c, p.State.Live) })
}

func (p *Pool) sort(canaries []docker.Container) {
	baseline := p.State.Live.Name
	if p.Release != nil {
		baseline = p.Release.Baseline.Name
	}
	for _, c := range canaries {
		switch {
		case p.Release != nil && c.Label(docker.LabelRelease) == p.Release.ID:
			p.Canaries = append(p.Canaries, c)
		case c.Label(docker.LabelVersion) == baseline:
			p.Kept = append(p.Kept, c)
		default:
			p.Others = append(p.Others, c)
		}
	}
}

// Promoted reports whether a container already runs what the committed release brings: because the
// release made it, or because Compose has acted on the pin.
func (p Pool) Promoted(c docker.Container) bool {
	return p.Committed() && (c.Label(docker.LabelRelease) == p.Release.ID || Runs(c, p.Release.Canary) && !Runs(c, p.Release.Baseline))
}
