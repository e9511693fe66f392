// Package secret names where a secret is kept, so that configuration never holds one.
package secret

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
)

// maxSize is twenty times a private key.
const maxSize = 64 << 10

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
		content, err := ReadFile(r.File, maxSize)
		if err != nil {
			return "", err
		}
		value, source = string(content), "file "+r.File
	}
	value = strings.Trim(value, " \t\r\n\ufeff")
	if value == "" {
		return "", fmt.Errorf("%s is empty, and should hold a secret", source)
	}
	return value, nil
}

// ReadFile refuses a file over the limit, and does not wait for a writer to a named pipe.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB; check that it is the right file", path, limit>>10)
	}
	return content, err
}
