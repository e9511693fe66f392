package roster

import (
	"context"
	"errors"
	"slices"

	"sluice/internal/gateway/api"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
)

// instances describes the containers that may get traffic. Those that it cannot describe are listed
// as unsure, so that a passing error does not take them off the gateways.
func (r *Roster) instances(ctx context.Context, p Pool) (instances map[string]api.Instance, unsure []string, errs error) {
	instances = map[string]api.Instance{}
	// Docker's health check does not get to take away the last containers that might serve.
	lastResort := len(Fit(p.Baseline())) == 0 && !p.Committed()
	for _, c := range slices.Concat(p.Baseline(), Fit(p.Canaries), Fit(p.Controls)) {
		if c.Retired() || slices.Contains(p.Undone, c.ID()) || !c.Fit() && (!lastResort || !c.Running()) {
			continue
		}
		if in, err := r.instance(ctx, p, c); err != nil {
			unsure, errs = append(unsure, c.InstanceID()), errors.Join(errs, err)
		} else {
			instances[c.InstanceID()] = in
		}
	}
	return instances, unsure, errs
}

// stopped lists the containers that are stopped or paused while nothing else can serve. Taking them off
// the gateways would make their return depend on sluiced, and fail the requests that could wait for it.
func stopped(p Pool) (ids []string) {
	if p.Committed() || len(Fit(slices.Concat(p.Baseline(), p.Canaries))) > 0 {
		return nil
	}
	for _, c := range p.Baseline() {
		if !c.Retired() {
			ids = append(ids, c.InstanceID())
		}
	}
	return ids
}

func (r *Roster) instance(ctx context.Context, p Pool, c docker.Container) (api.Instance, error) {
	address, err := Address(ctx, p, c)
	if err != nil {
		return api.Instance{}, err
	}
	in := api.Instance{URL: address.URL, Borrowed: address.Borrowed, Incarnation: c.Incarnation(), Region: c.Engine.Host.Region}
	if address.Subnet.IsValid() {
		in.Container = api.Container{ID: c.ID(), Subnet: address.Subnet}
	}
	switch made := p.Release != nil && c.Label(docker.LabelRelease) == p.Release.ID; {
	case made && c.Role() == docker.Control:
		in.Version, in.Control = p.Release.Baseline.Name, true
	case made && !p.Committed():
		// With weight 0 of its own, a canary gets nothing from a gateway that has lost the release's weights.
		in.Version, in.Weight = p.Release.Canary.Name, new(0)
	case p.Promoted(c):
		in.Version = p.Release.Canary.Name
	case p.Release != nil:
		in.Version = p.Release.Baseline.Name
	case Runs(c, p.State.Live):
		in.Version = p.State.Live.Name
	default:
		var found release.Version
		found, err = r.versionOf(ctx, p, c)
		in.Version = found.Name
	}
	return in, err
}

// Address is where a running container of the pool is reached.
func Address(ctx context.Context, p Pool, c docker.Container) (docker.Address, error) {
	mode, err := c.Engine.AddressMode(ctx, p.Service)
	if err != nil {
		return docker.Address{}, err
	}
	service := p.Service
	service.Port = p.PortOf(c)
	return c.Address(service, mode)
}
