// Package api is the gateway's admin protocol: its wire types and a client.
package api

import "sluice/internal/timespan"

// Prefix is the path that every admin call sits under.
const Prefix = "/api/v1/router"

// Service says which requests belong to a service and how to check its instances.
type Service struct {
	Hosts      []string `json:"hosts" koanf:"hosts"`
	HealthPath string   `json:"healthPath,omitempty" koanf:"health_path"`
	// DefaultVersion serves the requests that pin no version.
	DefaultVersion string `json:"defaultVersion,omitempty" koanf:"default_version"`
}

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
	// Unconfirmed is set on a borrowed address that waits to be registered again.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// ServiceStatus is the reply to GET /services/{service}.
type ServiceStatus struct {
	Service
	Name      string           `json:"name"`
	Instances []InstanceStatus `json:"instances"`
	// Rate and ErrorRate describe recent traffic: requests a second, and the share that failed.
	Rate      float64 `json:"rate"`
	ErrorRate float64 `json:"errorRate"`
	// Epoch is the newest that the gateway has seen for this service.
	Epoch int64 `json:"epoch"`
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
}

// Weights is the reply to GET /routing/weights.
type Weights struct {
	EffectiveWeights []EffectiveWeight `json:"effectiveWeights"`
	// MaxWeight is the top of the accepted range.
	MaxWeight int `json:"maxWeight"`
}
