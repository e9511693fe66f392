// Package secret names where a secret is kept, so that configuration never holds one.
package secret

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// Ref is a file or an environment variable.
type Ref struct {
	File string `koanf:"file" path:"true"`
	Env  string `koanf:"env"`
}

// IsZero reports whether no source is named.
func (r Ref) IsZero() bool { return r == Ref{} }

// Read returns the current value, without the white space that editors and echo add.
func (r Ref) Read() (string, error) {
	value, source := os.Getenv(r.Env), "variable "+r.Env
	if (r.File == "") == (r.Env == "") {
		return "", errors.New("name either a file or an env variable for the secret")
	}
	if r.File != "" {
		content, err := os.ReadFile(r.File)
		if err != nil {
			return "", err
		}
		value, source = string(content), "file "+r.File
	}
	if value = strings.Trim(value, " \t\r\n\ufeff"); value == "" {
		return "", fmt.Errorf("%s is empty, and should hold a secret", source)
	}
	return value, nil
}
