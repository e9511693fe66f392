package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// rereadAfter bounds how long a token outlives the replacement of its file.
const rereadAfter = time.Second

// Store holds the hashes of the accepted tokens.
type Store struct {
	mu         sync.Mutex
	tokens     []Token
	principals []Principal
	// byFile holds what each token file held when it was last read.
	byFile map[string]Digest
	readAt time.Time
}

// NewStore reads every token.
func NewStore(tokens []Token) (*Store, error) {
	s := &Store{}
	return s, s.Replace(tokens)
}

// Replace swaps the accepted tokens. On an error the old ones stay.
func (s *Store) Replace(tokens []Token) error {
	byFile := map[string]Digest{}
	principals, err := read(tokens, byFile)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokens, s.principals, s.byFile, s.readAt = tokens, principals, byFile, time.Now()
	return nil
}

// read keeps a token's earlier value while a transient error hides its file, so that a busy host locks nobody out.
func read(tokens []Token, byFile map[string]Digest) (principals []Principal, errs error) {
	for _, t := range tokens {
		digest, err := t.digest()
		if last, known := byFile[t.Secret.File]; known && transient(err) {
			digest, err = last, nil
		}
		byFile[t.Secret.File] = digest
		if err != nil {
			delete(byFile, t.Secret.File)
			errs = errors.Join(errs, fmt.Errorf("token %q: %w", t.Name, err))
			continue
		}
		principals = append(principals, Principal{t.Name, t.Scopes, t.Services, digest})
	}
	return principals, errs
}

// transient reports whether an error comes from a lack of descriptors or memory, or from the disk.
func transient(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	causes := []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EIO, syscall.EAGAIN, syscall.ESTALE}
	return slices.Contains(causes, errno)
}

// Principals lists the holders of the tokens that are valid now.
func (s *Store) Principals() []Principal {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.readAt) > rereadAfter {
		before := len(s.principals)
		var err error
		s.principals, err = read(s.tokens, s.byFile)
		if len(s.principals) < before {
			slog.Warn("a token that cannot be read is no longer accepted", "error", err)
		}
		s.readAt = time.Now()
	}
	return s.principals
}

// Authenticate checks the value of an Authorization header. Its error is a *Denial.
func (s *Store) Authenticate(authorization string) (Principal, error) {
	scheme, value, _ := strings.Cut(authorization, " ")
	given := sha256.Sum256([]byte(strings.TrimSpace(value)))
	for _, p := range s.Principals() {
		if subtle.ConstantTimeCompare(given[:], p.Digest[:]) == 1 && strings.EqualFold(scheme, "Bearer") {
			return p, nil
		}
	}
	return Principal{}, &Denial{http.StatusUnauthorized, "the token is missing or not valid: send Authorization: Bearer TOKEN"}
}
