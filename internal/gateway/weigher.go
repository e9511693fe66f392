package gateway

import (
	"maps"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/routing"
)

// weigher works out the weights of one service's instances.
type weigher struct {
	*record
	configured routing.Overrides
}

func (w weigher) weigh(id string) (int, routing.Source) {
	in := w.Instances[id]
	advertised := routing.DefaultWeight
	if in.Weight != nil {
		advertised = *in.Weight
	}
	return routing.Weigh(routing.Key{Version: in.Version, Instance: id}, advertised, w.Overrides, w.configured)
}

// total adds up the weights of a version's instances that are neither draining nor controls.
func (w weigher) total(version string) (sum int) {
	for id, in := range w.Instances {
		if in.Version == version && !in.Draining && !in.Control {
			weight, _ := w.weigh(id)
			sum += weight
		}
	}
	return sum
}

// canaryShare is the canary's part of the two arms' weights, whatever their health.
func (w weigher) canaryShare(status api.GuardStatus) float64 {
	canary := w.total(status.Canary)
	if canary == 0 {
		return 0
	}
	return float64(canary) / float64(canary+w.total(status.Baseline))
}

func (w weigher) isSplit(status api.GuardStatus) bool {
	return w.total(status.Canary) > 0 && w.total(status.Baseline) > 0
}

func (w weigher) forget(version string) {
	maps.DeleteFunc(w.Overrides, func(key routing.Key, _ int) bool { return key.Version == version })
}

// restoreBaseline undoes what a release does to the baseline's weights. Overrides of single
// instances are the operator's, and stay unless they leave the baseline nothing.
func (w weigher) restoreBaseline(baseline string) {
	delete(w.Overrides, routing.Key{Version: baseline})
	if w.total(baseline) == 0 {
		w.forget(baseline)
	}
	// A version that the file holds at 0 can only have become the baseline through a runtime override.
	if weight, ok := w.configured[routing.Key{Version: baseline}]; ok && weight == 0 && w.total(baseline) == 0 {
		w.Overrides[routing.Key{Version: baseline}] = routing.DefaultWeight
	}
}

// stopCanary writes a trip into the weights, where it outlasts the guard.
func (w weigher) stopCanary(status api.GuardStatus) {
	w.forget(status.Canary)
	w.Overrides[routing.Key{Version: status.Canary}] = 0
	for key := range w.configured {
		if key.Version == status.Canary {
			w.Overrides[key] = 0
		}
	}
	w.restoreBaseline(status.Baseline)
}

// follow brings the weights into line with what the guard has decided.
func (w weigher) follow(status api.GuardStatus) {
	switch {
	case status.State == api.Tripped:
		if !w.Stopped {
			w.stopCanary(status)
			w.Stopped = true
		}
	case status.State == api.Committed:
	case w.isSplit(status):
		w.LastSplit = maps.Clone(w.Overrides)
	case status.FellBack && w.LastSplit != nil && w.total(status.Canary) > 0:
		w.forget(status.Baseline)
		w.forget(status.Canary)
		for key, weight := range w.LastSplit {
			if key.Version == status.Baseline || key.Version == status.Canary {
				w.Overrides[key] = weight
			}
		}
	}
}
