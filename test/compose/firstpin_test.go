//go:build interop

package compose

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"sluice/test/harness"
)

// firstPin is an override file as the first release of Sluice wrote it.
const firstPin = `# Sluice pins each released service here, so that "compose up" keeps its live version.
# To change an image, use "sluice release". Anything else that you add here is kept.
services:
  web:
    image: "%s:sluice-%.12s"
    environment:
      PROMPT_VERSION: "v7 $$5"
`

// promoteAsFirstRelease leaves a promotion as the first release of Sluice did, and then starts today's sluiced.
// If SLUICE_TEST_FIRST_BIN names a folder with that release's programs, they do it themselves.
func (p *project) promoteAsFirstRelease(file string, makeImage func() string) {
	p.Options.Service = "allowed_env: [PROMPT_VERSION]"
	today, first := p.Sluiced.Argv[0], os.Getenv("SLUICE_TEST_FIRST_BIN")
	if first != "" {
		p.Sluiced.Argv[0] = filepath.Join(first, "sluiced")
	}
	p.start(file)
	image := makeImage()
	p.promote(image, "--env", "PROMPT_VERSION=v7 $5")
	p.Sluiced.Stop()
	if first == "" {
		ledger, err := sql.Open("sqlite", filepath.Join(p.DataDir, "ledger.db"))
		require.NoError(p.t, err)
		_, err = ledger.ExecContext(p.t.Context(), `DELETE FROM memos WHERE sink IN ('pins', 'compose-outset')`)
		require.NoError(p.t, err)
		require.NoError(p.t, ledger.Close())
		pin := fmt.Appendf(nil, firstPin, p.Name, strings.TrimPrefix(p.Inspect(image, "{{.Id}}"), "sha256:"))
		require.NoError(p.t, os.WriteFile(filepath.Join(p.folder, "compose.override.yaml"), pin, 0o644))
		p.compose("up", "-d")
	}
	p.Sluiced.Argv[0] = today
	p.Sluiced.Start()
	harness.Eventually(p.t, func() error {
		content := p.files()["compose.override.yaml"]
		return harness.Unless(strings.HasPrefix(content, "# Written by Sluice") && strings.Contains(content, "v7"), "%s", content)
	})
	p.awaitVersion("v2")
}

func TestAPinOfTheFirstReleaseHoldsAndNowYields(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		p.Image("v1")
		p.promoteAsFirstRelease(webAlone, func() string { return p.Image("v2") })
		p.upChangesNothing()
		p.Image("v3")
		p.replace("compose.yaml", ":v1", ":v3")
		p.compose("up", "-d")
		p.awaitVersion("v3", "v2")
		assert.Equal(t, "v7 $5", p.sees("PROMPT_VERSION"))
		p.forget()
	})
}

func TestAPinOfTheFirstReleaseNoLongerCatchesBuilds(t *testing.T) {
	eachCompose(t, func(_ *testing.T, p *project) {
		build := func(version string) string {
			p.source(version)
			p.compose("build")
			return p.Name + ":latest"
		}
		p.source("v1")
		p.promoteAsFirstRelease("services:\n  web:\n    image: NAME:latest\n    build: .\n", func() string {
			p.source("v2")
			p.Docker("build", "--tag", p.Name, p.folder)
			return p.Name + ":latest"
		})
		p.promote(build("v3"))
		p.awaitVersion("v3")
		p.upChangesNothing()
	})
}
