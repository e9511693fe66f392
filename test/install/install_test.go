//go:build install

// Package install runs a release with the programs as users get them.
package install

import (
	"log"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
)

func checkout(t *testing.T) string {
	root, err := harness.Root()
	require.NoError(t, err)
	return root
}

// distDir holds what dist has built, for all tests.
var distDir string

func TestMain(m *testing.M) {
	var err error
	if distDir, err = os.MkdirTemp("", "sluice-dist-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(distDir)
	m.Run()
}

// dist runs make dist for this platform, once for each version, and returns its files' path without their endings.
func dist(t *testing.T, version string) string {
	dir := filepath.Join(distDir, version)
	if _, err := os.Stat(filepath.Join(dir, "SHA256SUMS")); err != nil {
		made := harness.Run(t, checkout(t), nil, "make", "dist", "VERSION="+version, "DIST="+dir, "PLATFORMS=linux/"+runtime.GOARCH)
		require.Zero(t, made.Code, made.Output())
	}
	return filepath.Join(dir, "sluice-"+version+"-linux-"+runtime.GOARCH)
}

func TestInstalledProgramsRunARelease(t *testing.T) {
	// Each script gets the checkout as $0 and the archive as $1, and leaves the programs in ./installed/bin.
	for name, script := range map[string]string{
		"from the archive": `(cd "$(dirname "$1")" && sha256sum --check SHA256SUMS)
			mkdir -p installed/bin
			tar -xzf "$1" --strip-components=1 -C installed/bin`,
		"from a clone": `git clone --quiet "file://$0" clone
			make -C clone install VERSION=v0.1.0 PREFIX="$PWD/installed"
			rm -rf clone`,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			made := harness.Run(t, dir, nil, "sh", "-ec", script, checkout(t), dist(t, "v0.1.0")+".tar.gz")
			require.Zero(t, made.Code, made.Output())
			installed := func(program string) string { return filepath.Join(dir, "installed", "bin", program) }
			for _, program := range []string{"sluice", "sluiced", "sluice-gateway"} {
				assert.Equal(t, program+" version v0.1.0\n", harness.Run(t, dir, nil, installed(program), "--version").Stdout)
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
