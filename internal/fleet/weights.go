package fleet

import (
	"context"
	"fmt"

	"sluice/internal/gateway/api"
	"sluice/internal/release"
)

// Split is a share of traffic for a guard's canary.
type Split struct {
	Service string
	Guard   api.Guard
	Percent float64
	// The number of instances in each arm, since a weight applies to each.
	Baselines, Canaries int
}

// SetSplit arms each guard, sets both weights in one call, and reads them back.
func (f *Fleet) SetSplit(ctx context.Context, s Split) error {
	return f.each(func(g *api.Client) error {
		if _, err := g.Arm(ctx, s.Service, s.Guard); err != nil {
			return err
		}
		before, err := g.Weights(ctx, s.Service)
		if err != nil {
			return err
		}
		baseline, canary := release.Weights(s.Percent, s.Baselines, s.Canaries, before.MaxWeight)
		want := map[string]int{s.Guard.Baseline: baseline, s.Guard.Canary: canary}
		if err := g.SetWeights(ctx, overrides(s.Service, s.Guard, baseline, canary)); err != nil {
			return err
		}
		return readBack(ctx, g, s.Service, want)
	})
}

func readBack(ctx context.Context, g *api.Client, service string, want map[string]int) error {
	weights, err := g.Weights(ctx, service)
	for _, w := range weights.EffectiveWeights {
		switch wanted, ours := want[w.Version]; {
		case !ours || w.Assigned == wanted:
		case w.Source != api.InstanceOverride:
			return fmt.Errorf("gateway %s gives %s weight %d, not %d", g.URL, w.InstanceID, w.Assigned, wanted)
		case w.Assigned > 0: // an override of 0 only takes the instance out of service
			return &OverriddenError{g.URL, w}
		}
	}
	return err
}

// OverriddenError is an instance override that defeats a release's split.
type OverriddenError struct {
	Gateway string
	Weight  api.EffectiveWeight
}

func (e *OverriddenError) Error() string {
	return fmt.Sprintf("instance %s has its own weight of %d on gateway %s, which would distort the split. Remove that override",
		e.Weight.InstanceID, e.Weight.Assigned, e.Gateway)
}

// CheckOverrides reports the instance overrides that a release could not outweigh.
func (f *Fleet) CheckOverrides(ctx context.Context, service string) error {
	return f.each(func(g *api.Client) error {
		weights, err := g.Weights(ctx, service)
		for _, w := range weights.EffectiveWeights {
			if w.Source == api.InstanceOverride && w.Assigned > 0 {
				return &OverriddenError{g.URL, w}
			}
		}
		return err
	})
}

// ClearSplit removes a release's overrides. A gateway that has moved on to a newer epoch needs nothing.
func (f *Fleet) ClearSplit(ctx context.Context, service string, guard api.Guard) error {
	return f.each(func(g *api.Client) error {
		err := g.DeleteWeights(ctx, overrides(service, guard, 0, 0))
		if api.Is(err, api.CodeStale) || api.Is(err, api.CodeNotFound) {
			return nil
		}
		return err
	})
}

func overrides(service string, g api.Guard, baseline, canary int) []api.Weight {
	return []api.Weight{
		{Service: service, Version: g.Baseline, Weight: baseline, Epoch: g.Epoch, Sequence: g.Sequence},
		{Service: service, Version: g.Canary, Weight: canary, Epoch: g.Epoch, Sequence: g.Sequence},
	}
}
