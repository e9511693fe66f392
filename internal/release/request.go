// Package release is the vocabulary that every part of Sluice shares. It does no I/O.
package release

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/gateway/route"
)

// Limits on what a caller may send.
const (
	MaxText      = 1000 // bytes in a reason, actor, image or ref
	MaxVariables = 64
	MaxValue     = 4096 // bytes in a variable's value
)

// IfBusy is what a request does when its service has another release running.
type IfBusy string

// The choices. Wait is the default.
const (
	Wait    IfBusy = "wait"
	Fail    IfBusy = "fail"
	Replace IfBusy = "replace"
)

// Migration is what a release declares about its schema changes.
type Migration string

// The declarations.
const (
	Compatible Migration = "compatible"
	Breaking   Migration = "breaking"
)

// Request asks for a release. It is the Release workflow's input.
type Request struct {
	Service string `json:"service"`
	// Image may be empty when only variables change.
	Image   string            `json:"image,omitempty"`
	Version string            `json:"version,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	// Withheld names the variables that were taken out of Env because the service does not allow them.
	Withheld []string `json:"withheld,omitempty"`
	Plan     string   `json:"plan,omitempty"`
	// Changes lists the routes whose responses the release means to change.
	Changes []route.Pattern `json:"changes,omitempty"`
	// Ref is the branch, tag or commit of the GitHub deployment.
	Ref string `json:"ref,omitempty"`
	// Repository is owner/name, for a service whose configuration names none.
	Repository string `json:"repository,omitempty"`
	// DeploymentID is the pipeline's own GitHub deployment, if it has made one.
	DeploymentID int64     `json:"deploymentId,omitempty"`
	Migration    Migration `json:"migration,omitempty"`
	IfBusy       IfBusy    `json:"ifBusy,omitempty"`
	// Up releases what the service's Compose files describe, in place of Image and Env.
	Up bool `json:"up,omitempty"`
	// Rehearse tries the version on replayed requests, and stops there.
	Rehearse bool `json:"rehearse,omitempty"`
	// Rollback brings back the previous version, in place of Image and Env.
	Rollback bool `json:"rollback,omitempty"`
	// Undoes, if set, is the release whose version must still be live for the rollback to go ahead.
	Undoes string `json:"undoes,omitempty"`
	// NoBlock leaves the version that a rollback removes unblocked.
	NoBlock bool   `json:"noBlock,omitempty"`
	Actor   string `json:"actor,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

var (
	namePattern       = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]*$`)
	variablePattern   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)
	repositoryPattern = regexp.MustCompile(`^[\w-]{1,100}/[\w.-]*[\w-][\w.-]*$`)
)

// maxName leaves room for Docker's longest tag and a short ID after it.
const maxName = 160

// CheckName refuses a service, version or plan name that would not be safe in a URL, label or header.
func CheckName(kind, name string) error {
	if len(name) > maxName || !namePattern.MatchString(name) {
		return fmt.Errorf("%s name %.60q is not valid: use 1 to %d letters, digits, dots, dashes, pluses and underscores, "+
			"starting with a letter or digit", kind, name, maxName)
	}
	return nil
}

// CheckRepository accepts a GitHub repository, or none.
func CheckRepository(repository string) error {
	if repository != "" && (len(repository) > MaxText || !repositoryPattern.MatchString(repository)) {
		return fmt.Errorf("repository %.60q is not of the form owner/name", repository)
	}
	return nil
}

func checkText(kind, text string, limit int) error {
	if len(text) > limit {
		return fmt.Errorf("%s is %d bytes long; the limit is %d", kind, len(text), limit)
	}
	if strings.ContainsRune(text, 0) {
		return fmt.Errorf("%s holds a NUL character", kind)
	}
	return nil
}

// Validate checks the request's form. Whether the service permits it is a matter for preflight.
func (r Request) Validate() error {
	errs := []error{
		CheckName("service", r.Service), checkText("image", r.Image, MaxText), checkText("ref", r.Ref, MaxText),
		checkText("actor", r.Actor, MaxText), checkText("reason", r.Reason, MaxText), checkVariables(r.Env),
		CheckRepository(r.Repository), checkText("undoes", r.Undoes, maxName),
		checkText("withheld", strings.Join(r.Withheld, ""), MaxVariables*maxName),
	}
	if err := route.CheckPatterns(r.Changes); err != nil {
		errs = append(errs, fmt.Errorf("changes: %w", err))
	}
	if r.Rehearse && (r.Rollback || r.IfBusy == Replace || r.Migration != "") {
		errs = append(errs, errors.New("a rehearsal changes nothing, so it cannot roll back, migrate or replace a release"))
	}
	if r.Version != "" {
		errs = append(errs, CheckName("version", r.Version))
	}
	if r.Plan != "" {
		errs = append(errs, CheckName("plan", r.Plan))
	}
	if m := r.Migration; m != "" && m != Compatible && m != Breaking {
		errs = append(errs, fmt.Errorf("migration %.60q is neither compatible nor breaking", m))
	}
	if b := r.IfBusy; b != "" && b != Wait && b != Fail && b != Replace {
		errs = append(errs, fmt.Errorf("if-busy %.60q is not wait, fail or replace", b))
	}
	switch changes := r.Image != "" || len(r.Env) > 0 || len(r.Withheld) > 0; {
	case r.Rollback && (changes || r.Version != "" || r.Plan != ""):
		errs = append(errs, errors.New("a rollback takes no image, variables, version or plan"))
	case r.Up && (changes || r.Rollback):
		errs = append(errs, errors.New("up takes its image and variables from the Compose files, and none from the request"))
	case !r.Rollback && !r.Up && !changes:
		errs = append(errs, errors.New("nothing to release: give an image, or a variable to change"))
	}
	return errors.Join(errs...)
}

func checkVariables(env map[string]string) error {
	if len(env) > MaxVariables {
		return fmt.Errorf("%d variables are given; the limit is %d", len(env), MaxVariables)
	}
	for name, value := range env {
		if len(name) > maxName || !variablePattern.MatchString(name) {
			return fmt.Errorf("%.60q is not a valid variable name", name)
		}
		if err := checkText("variable "+name, value, MaxValue); err != nil {
			return err
		}
	}
	return nil
}

// Permitted returns the request without the values of variables that are not allowed. They may be secrets, and
// must not be stored along with the refusal.
func (r Request) Permitted(allowed []string) Request {
	r.Env = maps.Clone(r.Env)
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		if !slices.Contains(allowed, name) {
			delete(r.Env, name)
			r.Withheld = append(slices.Clip(r.Withheld), name)
		}
	}
	return r
}

// WorkflowID is the same for identical requests, so that Temporal attaches a retry to the first.
func (r Request) WorkflowID() string {
	r.Actor, r.Reason, r.IfBusy, r.DeploymentID, r.Undoes = "", "", "", 0, ""
	encoded, _ := json.Marshal(r) // strings and numbers always encode
	return r.Service + "/" + shortHash(encoded)
}

// ID names the release that a workflow run carries out.
func ID(runID string) string { return "r" + shortHash([]byte(runID)) }

// RecoveryID names the workflow that ends a release whose own has gone.
func RecoveryID(id string) string { return "recover/" + id }

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:6])
}

// Replaces reports whether the request takes over from a running release.
func (r Request) Replaces() bool { return r.Rollback || r.IfBusy == Replace }

// Summary names the request in a line.
func (r Request) Summary() string {
	if r.Rollback {
		return "rollback of " + r.Service
	}
	parts := []string{"release of " + r.Service}
	if r.Rehearse {
		parts[0] = "rehearsal of " + r.Service
	}
	if target := cmp.Or(r.Version, r.Image); target != "" {
		parts = append(parts, target)
	}
	if r.Up {
		parts = append(parts, "from its Compose files")
	}
	if len(r.Env) > 0 {
		parts = append(parts, "with new "+strings.Join(slices.Sorted(maps.Keys(r.Env)), ", "))
	}
	return strings.Join(parts, " ")
}
