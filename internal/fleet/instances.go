package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/internal/gateway/api"
)

// Registration is what every gateway should hold for a service.
type Registration struct {
	Name      string
	Service   api.Service
	Instances map[string]api.Instance
	// Unseen reports whether an instance is on a host that did not answer, and so must be left as it is.
	Unseen func(id string) bool
	// Stopped instances stay registered, so that they serve as soon as they are back. One is removed all the same if
	// Docker could give its address to another container.
	Stopped []string
}

// Register brings each gateway in line. Instances that registered themselves, which have no
// incarnation, are left alone.
func (f *Fleet) Register(ctx context.Context, want Registration) error {
	return f.each(func(g *api.Client) error {
		have, err := g.Service(ctx, want.Name)
		if err != nil && !api.Is(err, api.CodeNotFound) {
			return err
		}
		if err != nil || !sameJSON(have.Service, want.Service) {
			if err := g.PutService(ctx, want.Name, want.Service); err != nil {
				return err
			}
		}
		missing := maps.Clone(want.Instances)
		var errs []error
		// Removals go first: a newcomer may have inherited the address of one that left.
		for _, in := range have.Instances {
			switch wanted, ok := want.Instances[in.ID]; {
			case ok && !in.Unconfirmed && sameJSON(in.Instance, wanted):
				delete(missing, in.ID)
			case !ok && isOwnAddress(in) && slices.Contains(want.Stopped, in.ID):
			case !ok && in.Incarnation != "" && !want.Unseen(in.ID):
				errs = append(errs, g.DeleteInstance(ctx, want.Name, in.ID))
			}
		}
		for id, in := range missing {
			errs = append(errs, g.PutInstance(ctx, want.Name, id, in))
		}
		return errors.Join(errs...)
	})
}

// isOwnAddress reports whether an instance is reached by following its container, or by the container's name.
func isOwnAddress(in api.InstanceStatus) bool {
	target, err := in.Target()
	return in.Followed || err == nil && target.Hostname() == in.ID
}

// sameJSON compares as the gateway would have stored them.
func sameJSON[T any](a, b T) bool {
	x, errA := json.Marshal(a)
	y, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(x, y)
}

// Unready says why some gateway would not yet send traffic to one of the instances, or returns "".
func (f *Fleet) Unready(ctx context.Context, service string, ids []string) (string, error) {
	statuses, err := f.Services(ctx, service)
	if err != nil {
		return "", err
	}
	for _, status := range statuses {
		for _, id := range ids {
			i := slices.IndexFunc(status.Instances, func(in api.InstanceStatus) bool { return in.ID == id })
			if i < 0 {
				return id + " is not registered with the gateway", nil
			}
			if in := status.Instances[i]; in.Health != api.Healthy {
				return strings.TrimSuffix(fmt.Sprintf("%s is %s at %s: %s", id, in.Health, in.URL, in.Detail), ": "), nil
			}
		}
	}
	return "", nil
}

// Drain takes an instance out of every gateway's routing, and waits for its requests until the timeout.
func (f *Fleet) Drain(ctx context.Context, service, id string, timeout time.Duration) error {
	return f.each(func(g *api.Client) error {
		_, err := g.Drain(ctx, service, id, timeout)
		if api.Is(err, api.CodeNotFound) {
			return nil
		}
		return err
	})
}

// InFlight counts an instance's open requests on the gateways that answer.
func (f *Fleet) InFlight(ctx context.Context, service, id string) (open int64) {
	statuses, _ := f.Services(ctx, service)
	for _, status := range statuses {
		for _, in := range status.Instances {
			if in.ID == id {
				open += in.InFlight
			}
		}
	}
	return open
}
