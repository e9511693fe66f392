package roster

import (
	"errors"
	"maps"
	"slices"

	"sluice/internal/config"
	"sluice/internal/ledger"
	"sluice/internal/outside/docker"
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
	// Workers follow the service's version, running or not.
	Workers []docker.Container
	// Canaries belong to Release.
	Canaries []docker.Container
	// Controls are the fresh copies of its baseline that Release has started.
	Controls []docker.Container
	// Strays are canaries and controls that have outlived their release, as one created by a late retry can.
	Strays []docker.Container
	// Undone holds the IDs of those of Own that Compose has made from outdated files, and that await their restoring.
	Undone []string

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
	// Only a container that Sluice made says which settings it has.
	return c.ImageID() == v.ImageID && (c.Role() == "" || c.Label(docker.LabelSettings) == v.Settings)
}

// Foreign lists the running baseline containers that do not run the live version.
func (p Pool) Foreign() []docker.Container {
	return slices.DeleteFunc(slices.Clone(p.Own), func(c docker.Container) bool { return !c.Running() || Runs(c, p.State.Live) })
}

// place gives a part to a canary that one of the ledger's releases made.
func (p *Pool) place(c docker.Container, made release.Release) {
	baseline := p.State.Live
	if p.Release != nil {
		baseline = p.Release.Baseline
	}
	switch {
	case p.Release != nil && made.ID == p.Release.ID && c.Role() == docker.Control:
		p.Controls = append(p.Controls, c)
	case made.Outcome != "" && c.Role() == docker.Control:
		p.Strays = append(p.Strays, c)
	case p.Release != nil && made.ID == p.Release.ID:
		p.Canaries = append(p.Canaries, c)
	case made.Canary.Identity() == baseline.Identity() && (made.Outcome == release.Promoted || made.Outcome == release.Failed):
		p.Kept = append(p.Kept, c)
	case made.Outcome != "":
		p.Strays = append(p.Strays, c)
	}
}

// Promoted reports whether a container already runs what the committed release brings: because the
// release made it, or because Compose has acted on the pin.
func (p Pool) Promoted(c docker.Container) bool {
	return p.Committed() && (c.Label(docker.LabelRelease) == p.Release.ID || Runs(c, p.Release.Canary) && !Runs(c, p.Release.Baseline))
}

// PortOf is the port that a container of the pool listens on.
func (p Pool) PortOf(c docker.Container) int {
	v := p.State.Live
	switch {
	case p.Release != nil && (c.Label(docker.LabelVersion) == p.Release.Canary.Name || p.Promoted(c)):
		v = p.Release.Canary
	case p.Release != nil:
		v = p.Release.Baseline
	}
	return v.Port.Or(p.Service.Port)
}

// TakenDown reports whether only a release's canaries are left. Compose creates a container before it removes
// the one that it recreates, so this is never a passing state of "compose up".
func (p Pool) TakenDown() bool {
	return p.Release != nil && !p.Committed() && p.Err() == nil && len(p.Baseline()) == 0 && p.Service.Compose.Service != ""
}
