package auth

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/internal/secret"
)

func TestATokenIsWithdrawnOnlyForWhatBecomesOfItsFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(file, []byte("value"), 0o600))
	store, err := NewStore([]Token{{Name: "ci", Secret: secret.Ref{File: file}}})
	require.NoError(t, err)
	accepted := func() error {
		store.readAt = time.Time{}
		_, err := store.Authenticate("Bearer value")
		return err
	}

	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: usual.Max}))
	withoutDescriptors := accepted()
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
	require.NoError(t, withoutDescriptors)

	require.NoError(t, os.WriteFile(file, []byte("value"+strings.Repeat(" ", 1<<20)), 0o600))
	require.Error(t, accepted())
	_, err = secret.Ref{File: file}.Read()
	require.ErrorContains(t, err, "larger than the limit of 64 KiB")
	require.NoError(t, os.Remove(file))
	require.Error(t, accepted())
}
