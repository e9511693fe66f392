package release

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Version is something that a service can run: image content, and the variables that releases changed.
type Version struct {
	Name string `json:"name"`
	// Image is the reference as it was given, and ImageID the content it stood for then.
	Image   string `json:"image"`
	ImageID string `json:"imageId"`
	// Digest is a reference by which any host can pull the same content, if the image came from a registry.
	Digest string            `json:"digest,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	// Changes is a digest of how Env differed from the baseline's, and empty if it did not.
	Changes string `json:"changes,omitempty"`
	// Given is the name that the caller chose, if any. A block matches it too.
	Given string `json:"given,omitempty"`
	// Key is the value of the service's block key, if it differs from the baseline's.
	Key string `json:"key,omitempty"`
}

// Identity is equal for equal content and variables, under any tag.
func (v Version) Identity() string {
	if len(v.Env) == 0 {
		return v.ImageID
	}
	env, _ := json.Marshal(v.Env) // strings always encode, in key order
	return v.ImageID + "+" + shortHash(env)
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
	if len(changes) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(changes) // strings always encode, in key order
	return shortHash(encoded)
}

// ShortID tells apart versions that share a tag.
func (v Version) ShortID() string {
	if len(v.Env) > 0 {
		return shortHash([]byte(v.Identity()))[:8]
	}
	return fmt.Sprintf("%.8s", strings.TrimPrefix(v.ImageID, "sha256:"))
}

// NameWithID is the name of a version whose plain name is taken.
func (v Version) NameWithID() string { return fmt.Sprintf("%.*s-%s", MaxName-9, v.Name, v.ShortID()) }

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
	return blocked.ImageID != "" && blocked.ImageID == v.ImageID && (blocked.Identity() == v.Identity() || blocked.Changes == v.Changes) ||
		blocked.Given != "" && (blocked.Given == v.Given || blocked.Given == v.Name) ||
		blocked.Key != "" && blocked.Key == v.Key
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
