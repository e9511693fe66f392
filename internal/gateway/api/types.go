// Package api is the gateway's admin protocol: its wire types and a client.
package api

import (
	"net/netip"

	"sluice/internal/gate"
	"sluice/internal/timespan"
)

// Prefix is the path that every admin call sits under.
const Prefix = "/api/v1/router"

// Instance is one address that serves a version.
type Instance struct {
	Version string `json:"version" koanf:"version"`
	URL     string `json:"url" koanf:"url"`
	Weight  *int   `json:"weight,omitempty" koanf:"weight"`
	Region  string `json:"region,omitempty" koanf:"region"`
	// TTL removes an instance that stops repeating its registration.
	TTL timespan.Duration `json:"ttl,omitempty" koanf:"-"`
	// Incarnation names one run of the process behind URL. Repeating a registration keeps the
	// instance's health and drain; a new URL, version or incarnation starts them afresh.
	Incarnation string `json:"incarnation,omitempty" koanf:"-"`
	// Borrowed marks an address that something else may inherit, such as a container's IP. Once it
	// stops accepting connections, or the host reboots, only a new registration brings it back.
	Borrowed bool `json:"borrowed,omitempty" koanf:"-"`
	// Container lets a gateway on the same host follow a borrowed address wherever it moves, with no new registration.
	Container Container `json:"container,omitzero" koanf:"-"`
	// Control marks a fresh copy of a release's baseline. While a guard watches a split, it gets the
	// weight of one canary instance out of the baseline's share, and otherwise none.
	Control bool `json:"control,omitempty" koanf:"-"`
}

// Container names a container by its full ID, and the subnet of the network on which it is reached.
type Container struct {
	ID     string       `json:"id"`
	Subnet netip.Prefix `json:"subnet"`
}

// Health is an instance's fitness for traffic.
type Health string

// The health states.
const (
	Starting  Health = "starting"
	Healthy   Health = "healthy"
	Degraded  Health = "degraded"
	Unhealthy Health = "unhealthy"
	Draining  Health = "draining"
)

// InstanceStatus is a registered instance and its condition.
type InstanceStatus struct {
	Instance
	ID     string `json:"id"`
	Health Health `json:"health"`
	// Detail is the cause of the last failed health check.
	Detail   string `json:"detail,omitempty"`
	InFlight int64  `json:"inFlight"`
	// Requests counts those sent to it, replays included, since it was registered or the gateway started.
	Requests int64 `json:"requests"`
	// Unconfirmed is set on a borrowed address that waits to be registered again.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Followed is set if the gateway finds the container's address by itself.
	Followed bool `json:"followed,omitempty"`
}

// ServiceStatus is the reply to GET /services/{service}.
type ServiceStatus struct {
	Service
	Name      string           `json:"name"`
	Instances []InstanceStatus `json:"instances"`
	// Rate and ErrorRate describe recent traffic: requests a second, and the share that failed.
	Rate      float64 `json:"rate"`
	ErrorRate float64 `json:"errorRate"`
	// Answered counts, by version, the responses and failures since the gateway started.
	Answered map[string]gate.Counts `json:"answered,omitempty"`
	// Sampled counts the requests that are kept for replay.
	Sampled int `json:"sampled,omitempty"`
	// Epoch is the newest that the gateway has seen for this service.
	Epoch int64 `json:"epoch"`
	// Region and Neighbours are the gateway's. An instance that names no region is local.
	Region     string   `json:"region,omitempty"`
	Neighbours []string `json:"neighbours,omitempty"`
}

// Drained is the reply to a drain. InFlight is above zero when the timeout passed first.
type Drained struct {
	InFlight int64 `json:"inFlight"`
}

// Weight overrides the weight of each instance of a version, or of one instance.
type Weight struct {
	Service    string `json:"service"`
	Version    string `json:"version"`
	InstanceID string `json:"instanceId,omitempty"`
	Weight     int    `json:"weight"`
	// A release numbers its writes, so that a late retry cannot undo a newer one.
	Epoch    int64 `json:"epoch,omitempty"`
	Sequence int64 `json:"sequence,omitempty"`
}

// Source says where an effective weight came from.
type Source string

// The sources, strongest first.
const (
	InstanceOverride Source = "instanceOverride"
	VersionOverride  Source = "versionOverride"
	Advertised       Source = "instance"
)

// EffectiveWeight is the weight that routing gives an instance.
type EffectiveWeight struct {
	Service         string `json:"service"`
	Version         string `json:"version"`
	InstanceID      string `json:"instanceId"`
	EffectiveWeight int    `json:"effectiveWeight"`
	Source          Source `json:"source"`
	Health          Health `json:"health"`
	// Assigned is the weight as it was set. It differs from EffectiveWeight only while a suspended
	// or lapsed guard keeps traffic on the baseline, so it is the one to compare with a write.
	Assigned int `json:"assignedWeight"`
}

// Weights is the reply to GET /routing/weights.
type Weights struct {
	EffectiveWeights []EffectiveWeight `json:"effectiveWeights"`
	// MaxWeight is the top of the accepted range.
	MaxWeight int `json:"maxWeight"`
}

// Question describes a request that is not sent, for POST /routing/explain.
type Question struct {
	// Listener defaults to "public".
	Listener string            `json:"listener,omitempty"`
	Host     string            `json:"host"`
	Path     string            `json:"path,omitempty"`
	Headers  map[string]string `json:"headers,omitempty"`
}

// Explanation says where a request would go.
type Explanation struct {
	Service   string    `json:"service"`
	Pin       string    `json:"pin,omitempty"`
	Preview   bool      `json:"preview,omitempty"`
	Instances []Chances `json:"instances"`
}

// Chances is how likely a request is to reach one instance, and why.
type Chances struct {
	EffectiveWeight
	Share  float64 `json:"share"`
	Reason string  `json:"reason"`
}
