package gateway

import (
	"fmt"
	"net/http"

	"sluice/internal/gateway/api"
)

func notFound(format string, args ...any) error {
	return &api.Error{Status: http.StatusNotFound, Code: api.CodeNotFound, Message: fmt.Sprintf(format, args...)}
}

func conflict(code api.Code, format string, args ...any) error {
	return &api.Error{Status: http.StatusConflict, Code: code, Message: fmt.Sprintf(format, args...)}
}

// invalid turns the result of a validation into a 400.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return &api.Error{Status: http.StatusBadRequest, Message: err.Error()}
}
