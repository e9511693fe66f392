package release

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Version is something that a service can run: image content, and the variables and settings that releases changed.
type Version struct {
	Name string `json:"name"`
	// Image is the reference as it was given, and ImageID the content it stood for then.
	Image   string `json:"image"`
	ImageID string `json:"imageId"`
	// Content is set if ImageID also covers attestations, which differ between builds of the same sources.
	Content string `json:"content,omitempty"`
	// Digest is a reference by which any host can pull the same content, if the image came from a registry.
	Digest string            `json:"digest,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	// Settings stands for what "sluice up" took from the Compose files. It is empty for the settings that were adopted.
	Settings string `json:"settings,omitempty"`
	// Port is set if the version does not listen on the service's port.
	Port Port `json:"port,omitzero"`
	// Changes is a digest of how Env and Settings differed from the baseline's, and empty if they did not.
	Changes string `json:"changes,omitempty"`
	// Given is the name that the caller chose, if any. A block matches it too.
	Given string `json:"given,omitempty"`
	// Key is the value of the service's block key, if it differs from the baseline's.
	Key string `json:"key,omitempty"`
}

// Port is where a version listens, for as long as the service's configuration says what it said then.
type Port struct {
	Listens    int `json:"listens"`
	Configured int `json:"configured"`
}

// Or returns the port to use, given the one that is configured now.
func (p Port) Or(configured int) int {
	if p.Listens != 0 && p.Configured == configured {
		return p.Listens
	}
	return configured
}

// Identity is equal for equal content, variables and settings, under any tag.
func (v Version) Identity() string {
	identity := v.ImageID
	if len(v.Env) > 0 {
		env, _ := json.Marshal(v.Env) // strings always encode, in key order
		identity += "+" + shortHash(env)
	}
	if v.Settings != "" {
		identity += "/" + v.Settings
	}
	return identity
}

// ChangesFrom is the value of Changes for a release of v over a baseline.
func (v Version) ChangesFrom(baseline Version) string {
	changes := map[string]*string{}
	for name := range baseline.Env {
		changes[name] = nil
	}
	for name, value := range v.Env {
		if old, set := baseline.Env[name]; set && old == value {
			delete(changes, name)
		} else {
			changes[name] = &value
		}
	}
	if v.Settings != baseline.Settings {
		changes["=settings"] = &v.Settings // no variable has such a name
	}
	if len(changes) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(changes) // strings always encode, in key order
	return shortHash(encoded)
}

// ShortID tells apart versions that share a tag.
func (v Version) ShortID() string {
	if v.Identity() != v.ImageID {
		return shortHash([]byte(v.Identity()))[:8]
	}
	return fmt.Sprintf("%.8s", strings.TrimPrefix(v.ImageID, "sha256:"))
}

// NameWithID is the name of a version whose plain name is taken.
func (v Version) NameWithID() string { return fmt.Sprintf("%.*s-%s", maxName-9, v.Name, v.ShortID()) }

// Block keeps a version from being released again.
type Block struct {
	Service string    `json:"service"`
	Version Version   `json:"version"`
	Reason  string    `json:"reason"`
	Release string    `json:"release,omitempty"`
	Actor   string    `json:"actor,omitempty"`
	At      time.Time `json:"at"`
}

// Matches reports whether the block covers v. Variables that v merely inherits do not get it past a block.
func (b Block) Matches(v Version) bool {
	blocked := b.Version
	if blocked.Content != "" && blocked.Content == v.Content {
		v.ImageID = blocked.ImageID
	}
	sameImage := blocked.ImageID != "" && blocked.ImageID == v.ImageID
	sameSettings := blocked.Identity() == v.Identity() || blocked.Changes == v.Changes
	sameName := blocked.Given != "" && (blocked.Given == v.Given || blocked.Given == v.Name)
	sameKey := blocked.Key != "" && blocked.Key == v.Key
	return sameImage && sameSettings || sameName || sameKey
}

// Refusal tells a caller why v is blocked, and the way out.
func (b Block) Refusal(v Version) string {
	as := ""
	if v.Name != b.Version.Name {
		as = " as " + b.Version.Name
	}
	return fmt.Sprintf("%s %s is blocked%s since %s: %s. To retry: sluice unblock %s %s",
		b.Service, v.Name, as, b.At.UTC().Format("2 January 2006"), strings.TrimSuffix(b.Reason, "."), b.Service, b.Version.Name)
}
