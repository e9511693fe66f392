package auth

import (
	"fmt"
	"net/http"
	"slices"
)

// Principal is the holder of a valid token.
type Principal struct {
	Name     string
	Scopes   []Scope
	Services []string
	Digest   Digest
}

// Denial is a refusal, with the HTTP status that stands for it.
type Denial struct {
	Status  int
	Message string
}

func (d *Denial) Error() string { return d.Message }

// Has reports whether the principal holds a scope, or one that includes it.
func (p Principal) Has(scope Scope) bool {
	return slices.Contains(p.Scopes, scope) ||
		scope == Read && p.Has(Start) ||
		scope == Start && p.Has(Operate)
}

// Covers reports whether the principal may touch a service.
func (p Principal) Covers(service string) bool {
	return len(p.Services) == 0 || slices.Contains(p.Services, service)
}

// Allow returns a *Denial unless the principal holds the scope. A service, if named, must be covered too.
func (p Principal) Allow(scope Scope, service string) error {
	if !p.Has(scope) {
		return &Denial{http.StatusForbidden, fmt.Sprintf("token %q lacks the scope %s", p.Name, scope)}
	}
	if service != "" && !p.Covers(service) {
		return &Denial{http.StatusForbidden, fmt.Sprintf("token %q is limited to services %q", p.Name, p.Services)}
	}
	return nil
}
