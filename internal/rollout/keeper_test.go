package rollout

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/ledger"
	"sluice/internal/outside/compose"
)

func TestAPinYieldsToAnEditWhileItsServiceIsBusyWithDocker(t *testing.T) {
	dir := t.TempDir()
	l, err := ledger.OpenSQLite(t.Context(), filepath.Join(dir, "ledger.db"))
	require.NoError(t, err)
	defer l.Close()
	own, override := filepath.Join(dir, "compose.yaml"), filepath.Join(dir, "compose.override.yaml")
	require.NoError(t, l.SetPins(t.Context(), "shop", []ledger.Pin{{
		Service: "web", Files: []string{own}, File: override,
		Ref: "shop:1", Hidden: "sha256:1", Pinned: "shop:2", Written: map[string]string{compose.ImageKey: "shop:1"},
	}}))
	k := &keeper{Systems: Systems{Ledger: l}}
	save := func(image string) {
		require.NoError(t, os.WriteFile(own, []byte("services: {web: {image: '"+image+"'}}"), 0o600))
		require.NoError(t, k.writePins(t.Context(), "shop"))
	}

	defer takeTurn("shop")()
	save("shop:1")
	assert.FileExists(t, override)
	save("shop:3")
	assert.NoFileExists(t, override)
}
