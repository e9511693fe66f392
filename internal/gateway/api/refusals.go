package api

import (
	"fmt"
	"net/http"
)

// NotFound is the refusal of a call about something that does not exist.
func NotFound(format string, args ...any) error {
	return &Error{Status: http.StatusNotFound, Code: CodeNotFound, Message: fmt.Sprintf(format, args...)}
}

// Conflict is the refusal of a call that the state does not allow.
func Conflict(code Code, format string, args ...any) error {
	return &Error{Status: http.StatusConflict, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid turns the result of a validation into a 400.
func Invalid(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Status: http.StatusBadRequest, Message: err.Error()}
}
