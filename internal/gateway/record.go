package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/route"
	"sluice/internal/gateway/routing"
	"sluice/internal/release"
)

// record is what is stored about a service.
type record struct {
	Spec      api.Service               `json:"spec"`
	Static    bool                      `json:"static,omitempty"`
	Instances map[string]instanceRecord `json:"instances"`
	Routes    []route.Known             `json:"routes,omitempty"`
	Overrides routing.Overrides         `json:"overrides"`
	Checks    checkHabits               `json:"checks,omitzero"`

	// Epoch is the newest seen, and Sequence numbers its newest write of weights.
	Epoch    int64           `json:"epoch,omitempty"`
	Sequence int64           `json:"sequence,omitempty"`
	Guard    *guard.Snapshot `json:"guard,omitempty"`
	// LastSplit is the last overrides under this guard that gave both arms traffic.
	LastSplit routing.Overrides `json:"lastSplit"`
	// Stopped is set once Overrides reflects the guard's trip.
	Stopped bool `json:"stopped,omitempty"`
}

type instanceRecord struct {
	api.Instance
	Static bool `json:"static,omitempty"`
	// Late is set if the instance joined a release that had begun, so that it is younger than the control.
	Late     bool `json:"late,omitempty"`
	Draining bool `json:"draining,omitempty"`
	// Boot is the host's boot in which the instance was registered.
	Boot string `json:"boot,omitempty"`
	// Followed is set if the gateway could see the instance's container, and so looks there for its address.
	Followed bool `json:"followed,omitempty"`
	// Health and Unconfirmed let a restarted gateway go on where it stopped.
	Health      api.Health `json:"health"`
	Unconfirmed bool       `json:"unconfirmed,omitempty"`

	// fresh marks a registration that replaces whatever had this id.
	fresh bool
}

func (r *record) clone() record {
	c := *r
	c.Instances, c.Overrides = map[string]instanceRecord{}, routing.Overrides{}
	maps.Copy(c.Instances, r.Instances)
	maps.Copy(c.Overrides, r.Overrides)
	return c
}

// check returns the record's guard, if it has one, or what keeps the record from being put in force.
func (r *record) check() (*guard.Guard, error) {
	for id, in := range r.Instances {
		if _, err := in.Target(); err != nil {
			return nil, fmt.Errorf("instance %s: %w", id, err)
		}
	}
	if r.Guard == nil {
		return nil, nil
	}
	return guard.Restore(time.Now(), *r.Guard)
}

// vet accepts a record of format 1, which has no checksum, as far as it makes sense.
func vet(name string, stored []byte) error {
	var r record
	if err := json.Unmarshal(stored, &r); err != nil {
		return err
	}
	_, err := r.check()
	return errors.Join(err, release.CheckName("service", name), r.Spec.Validate())
}
