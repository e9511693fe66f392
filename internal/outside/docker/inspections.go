package docker

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/docker/docker/api/types/container"
)

// inspectionLasts bounds how long a change can be missed that neither an event nor a listing shows.
const inspectionLasts = 4 * time.Second

// inspections saves reading all of a service's containers again each time that one of them changes. One is reused
// only while the engine's events are being followed, none has named the container, and it is listed as before.
type inspections struct {
	mu sync.Mutex
	// byID is nil while events are not followed.
	byID    map[string]*inspection
	sweptAt time.Time
}

type inspection struct {
	listing string
	at      time.Time
	// found is nil until the engine has answered.
	found *Container
}

// listingOf sums up what a listing says of a container's state.
func listingOf(s container.Summary) string {
	addresses := map[string]string{}
	if s.NetworkSettings != nil {
		for name, network := range s.NetworkSettings.Networks {
			addresses[name] = network.EndpointID
		}
	}
	return fmt.Sprint(s.Names, s.State, s.Status, addresses)
}

// get returns the last inspection of a listed container if that still holds, and otherwise calls inspect.
func (in *inspections) get(now time.Time, s container.Summary, inspect func() (Container, error)) (Container, error) {
	next := &inspection{listing: listingOf(s), at: now}
	in.mu.Lock()
	if last := in.byID[s.ID]; last != nil && last.found != nil && last.listing == next.listing && now.Sub(last.at) < inspectionLasts {
		defer in.mu.Unlock()
		return *last.found, nil
	}
	if now.Sub(in.sweptAt) > inspectionLasts {
		maps.DeleteFunc(in.byID, func(_ string, old *inspection) bool { return now.Sub(old.at) > inspectionLasts })
		in.sweptAt = now
	}
	// It is entered before the call, so that an event which overtakes the answer takes it out.
	if in.byID != nil {
		in.byID[s.ID] = next
	}
	in.mu.Unlock()

	c, err := inspect()
	if err == nil {
		in.mu.Lock()
		defer in.mu.Unlock()
		next.found = &c
	}
	return c, err
}

func (in *inspections) forget(id string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.byID, id)
}

// follow starts afresh, and says whether events will be heard from now on.
func (in *inspections) follow(following bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.byID = nil
	if following {
		in.byID = map[string]*inspection{}
	}
}
