package api

import "errors"

// Code tells callers which refusal they met, where the HTTP status is not enough.
type Code string

// The refusals. NotFound is a 404 and the rest are 409s.
const (
	CodeNotFound    Code = "not-found"
	CodeStale       Code = "stale"
	CodeTripped     Code = "tripped"
	CodeCommitted   Code = "committed"
	CodeLapsed      Code = "lapsed"
	CodeSuspended   Code = "suspended"
	CodeLastVersion Code = "last-version"
	// CodeTaken means that another service has the address.
	CodeTaken Code = "taken"
	// CodeNoReplay means that the service does not have replay on.
	CodeNoReplay Code = "no-replay"
	// CodeStatic means that the gateway's configuration file owns the service or instance.
	CodeStatic Code = "static"
)

// Error is the body of every admin reply that is not a success.
type Error struct {
	Status  int    `json:"-"`
	Code    Code   `json:"code,omitempty"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// Is reports whether err is the gateway's refusal with that code.
func Is(err error, code Code) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}
