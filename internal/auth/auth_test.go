package auth

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/secret"
)

func TestATokenFileIsPrivateAndCanBeRotated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := secret.Ref{File: filepath.Join(t.TempDir(), "token")}
		root, err := Root(source)
		require.NoError(t, err)
		store, err := NewStore([]Token{root})
		require.NoError(t, err)
		accepts := func(header string) bool {
			_, err := store.Authenticate(header)
			return err == nil
		}
		first, err := source.Read()
		require.NoError(t, err)
		assert.True(t, accepts("bearer "+first))
		assert.False(t, accepts("Basic "+first) || accepts("Bearer ") || accepts("") || accepts(first))

		require.NoError(t, os.WriteFile(source.File, []byte("\ufeffsecond\r\n"), 0o600))
		time.Sleep(2 * rereadAfter)
		assert.True(t, accepts("Bearer second"))
		assert.False(t, accepts("Bearer "+first))

		require.NoError(t, os.WriteFile(source.File, nil, 0o600))
		time.Sleep(2 * rereadAfter)
		assert.False(t, accepts("Bearer second") || accepts("Bearer "), "an empty file revokes the token")

		require.NoError(t, os.Chmod(source.File, 0o644))
		assert.ErrorContains(t, store.Replace([]Token{root}), "chmod 600")
	})
}

func TestScopesAndServicesLimitAHashedToken(t *testing.T) {
	store, err := NewStore([]Token{{Name: "ci", SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("value"))), Scopes: []Scope{Start}, Services: []string{"shop"}}})
	require.NoError(t, err)
	p, err := store.Authenticate("Bearer value")
	require.NoError(t, err)
	assert.NoError(t, p.Allow(Read, "shop"))
	assert.ErrorContains(t, p.Allow(Operate, "shop"), "lacks the scope")
	assert.ErrorContains(t, p.Allow(Start, "billing"), "limited to")
}
