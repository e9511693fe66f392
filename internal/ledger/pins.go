package ledger

import (
	"context"
	"time"
)

// AnyImage is a Pin's Hidden when the image that the files name was not on the host.
const AnyImage = "any"

// Pin records how one Compose service is held at a released version, where the owner's files do not describe that.
type Pin struct {
	Host, Project, Service, Directory string
	// Files are the owner's.
	Files []string
	// Release made the pin.
	Release string

	// Ref is the image that the files name, and ImageID the content that was released.
	Ref, ImageID string
	// Hidden is the content that Ref means, or "" if that is the released one.
	Hidden string `json:",omitempty"`
	// Env holds the variables that releases have set.
	Env map[string]string `json:",omitempty"`
	// Labels tell Compose that a replacement is up to date.
	Labels map[string]string `json:",omitempty"`

	// File is the override file, if one is used. KeepFile keeps it even when it is empty.
	File     string `json:",omitempty"`
	KeepFile bool   `json:",omitempty"`
	// Pinned is the reference that File gives in place of Ref. Local is set if no registry holds it.
	Pinned string `json:",omitempty"`
	Local  bool   `json:",omitempty"`
	// Written holds what the owner had written for each setting in File. A setting is pinned only while that stands.
	Written map[string]string `json:",omitempty"`

	Aside Aside `json:",omitzero"`
}

// Aside is a build of the owner's that Sluice has moved a Pin's Ref away from.
type Aside struct {
	ImageID string
	// Tagged is the engine's time for that move. A later one means that the owner has built again.
	Tagged time.Time
}

// Pins returns the pins of a service and its workers.
func (l *Ledger) Pins(ctx context.Context, service string) (pins []Pin, err error) {
	_, err = l.Document(ctx, service, "pins", &pins)
	return pins, err
}

// SetPins replaces what Pins returns.
func (l *Ledger) SetPins(ctx context.Context, service string, pins []Pin) error {
	return l.SetDocument(ctx, service, "pins", pins)
}
