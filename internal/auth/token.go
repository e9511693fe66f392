// Package auth checks scoped bearer tokens.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"sluice/internal/secret"
)

// Scope is one thing that a token may do.
type Scope string

// The scopes.
const (
	RouterRead  Scope = "router:routing:read"
	RouterWrite Scope = "router:routing:write"
	// Read covers releases, blocks and pages. Start and Operate include it.
	Read Scope = "release:read"
	// Start is for pipelines.
	Start Scope = "release:start"
	// Operate covers signals, rollbacks and blocks, and includes Start.
	Operate Scope = "release:operate"
	Alerts  Scope = "alerts:write"
)

// Scopes lists every scope.
func Scopes() []Scope { return []Scope{RouterRead, RouterWrite, Read, Start, Operate, Alerts} }

// Token is a configured credential. Its value is in a file or a variable, or is known only by its hash.
type Token struct {
	Name   string     `koanf:"name"`
	Secret secret.Ref `koanf:",squash"`
	SHA256 string     `koanf:"sha256"`
	Scopes []Scope    `koanf:"scopes"`
	// Services, if any, are the only ones that the token may touch or see.
	Services []string `koanf:"services"`
}

// Digest is the hash of a token's value.
type Digest [sha256.Size]byte

// Validate checks the token's settings without reading its value.
func (t Token) Validate() error {
	if t.Name == "" {
		return errors.New("a token needs a name, which the ledger records as the actor")
	}
	if t.Secret.IsZero() == (t.SHA256 == "") {
		return fmt.Errorf("token %q needs one of file, env and sha256", t.Name)
	}
	if sum, err := hex.DecodeString(t.SHA256); t.SHA256 != "" && (err != nil || len(sum) != sha256.Size) {
		return fmt.Errorf("token %q: sha256 must be 64 hexadecimal digits", t.Name)
	}
	if len(t.Scopes) == 0 || slices.ContainsFunc(t.Scopes, func(s Scope) bool { return !slices.Contains(Scopes(), s) }) {
		return fmt.Errorf("token %q has scopes %q; choose from %q", t.Name, t.Scopes, Scopes())
	}
	return nil
}

func (t Token) digest() (d Digest, err error) {
	if t.SHA256 != "" {
		_, err = hex.Decode(d[:], []byte(t.SHA256))
		return d, err
	}
	if info, err := os.Stat(t.Secret.File); err == nil && info.Mode().Perm()&0o007 != 0 {
		return d, fmt.Errorf("every user can read %s. Run: chmod 600 %[1]s", t.Secret.File)
	}
	value, err := t.Secret.Read()
	return sha256.Sum256([]byte(value)), err
}

// Root returns a token with every scope. If its source is a file that does not exist, it is generated.
func Root(source secret.Ref) (Token, error) {
	token := Token{Name: "admin", Secret: source, Scopes: Scopes()}
	if source.File == "" {
		return token, nil
	}
	return token, Generate(source.File)
}

// Generate writes a new token that only its owner can read, unless the file exists.
func Generate(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(rand.Text()+"\n"), 0o600)
}
