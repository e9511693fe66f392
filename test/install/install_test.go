//go:build install

// Package install runs a release with the programs as users get them.
package install

import (
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
)

func TestInstalledProgramsRunARelease(t *testing.T) {
	root, err := harness.Root()
	require.NoError(t, err)
	// Each script gets the checkout as $0, and leaves the programs in ./installed/bin.
	for name, script := range map[string]string{
		"from the archive": `make -C "$0" dist VERSION=v0-test DIST="$PWD" PLATFORMS=linux/` + runtime.GOARCH + `
			sha256sum --check SHA256SUMS
			mkdir -p installed/bin
			tar -xzf sluice-v0-test-linux-*.tar.gz --strip-components=1 -C installed/bin`,
		"from a clone": `git clone --quiet "file://$0" clone
			make -C clone install VERSION=v0-test PREFIX="$PWD/installed"
			rm -rf clone`,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			made := harness.Run(t, dir, nil, "sh", "-ec", script, root)
			require.Zero(t, made.Code, made.Output())
			installed := func(program string) string { return filepath.Join(dir, "installed", "bin", program) }
			for _, program := range []string{"sluice", "sluiced", "sluice-gateway"} {
				assert.Equal(t, program+" version v0-test\n", harness.Run(t, dir, nil, installed(program), "--version").Stdout)
			}

			s := harness.Prepare(t, harness.Options{})
			s.Gateway.Argv[0], s.Sluiced.Argv[0] = installed("sluice-gateway"), installed("sluiced")
			s.Up()
			load := s.Load(100)
			released := harness.Run(t, s.Dir, nil, installed("sluice"), "release", harness.Service, s.Image("v2"))
			assert.Zero(t, released.Code, released.Output())
			load.StopWhole()
			s.Serves("v2")
		})
	}
}
