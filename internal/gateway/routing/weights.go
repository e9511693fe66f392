// Package routing decides which service and which instance get a request. It does no I/O, and
// nothing on a request's path locks or allocates.
package routing

import "strings"

// DefaultWeight is the weight of an instance that advertises none.
const DefaultWeight = 100

// Key names what an override applies to: a version, or one instance of it.
type Key struct {
	Version, Instance string
}

// Overrides replace advertised weights.
type Overrides map[Key]int

// Source says where an effective weight came from.
type Source int

// The sources, weakest first.
const (
	Advertised Source = iota
	VersionOverride
	InstanceOverride
)

// Weigh returns an instance's effective weight. The more specific override wins, and between two
// of one kind the runtime one does.
func Weigh(instance Key, advertised int, runtime, configured Overrides) (int, Source) {
	for _, level := range []struct {
		key    Key
		source Source
	}{{instance, InstanceOverride}, {Key{Version: instance.Version}, VersionOverride}} {
		if weight, ok := runtime[level.key]; ok {
			return weight, level.source
		}
		if weight, ok := configured[level.key]; ok {
			return weight, level.source
		}
	}
	return advertised, Advertised
}

// MarshalText spells a key as version/instance, so that Overrides can be a JSON object.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.Version + "/" + k.Instance), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Key) UnmarshalText(text []byte) error {
	k.Version, k.Instance, _ = strings.Cut(string(text), "/")
	return nil
}
