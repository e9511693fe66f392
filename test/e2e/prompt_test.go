package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
)

func TestABadPromptIsRolledBackOnATrailerAndRefusedInARebuiltImage(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{
		Run:     []string{"--env", "BAD_PROMPT=v7", "--env", "PROMPT_VERSION=v6"},
		Service: "allowed_env: [PROMPT_VERSION]\nblock_key: PROMPT_VERSION",
	})
	load := harness.StartLoad(t, s.URL+"/stream", 100)

	result := s.Release("--env", "PROMPT_VERSION=v7")
	require.Equal(t, 3, result.Code, result.Output())
	assert.Contains(t, result.Output(), "render_error fired")
	assert.Equal(t, "v6", s.Get("/env?name=PROMPT_VERSION").Body)

	rebuilt := s.Image("v2")
	result = s.Release(rebuilt, "--env", "PROMPT_VERSION=v7")
	assert.Equal(t, 4, result.Code, result.Output())
	assert.Regexp(t, `is blocked.*render_error fired`, result.Output())

	s.Do("release", harness.Service, rebuilt, "--env", "PROMPT_VERSION=v8")
	assert.Contains(t, s.Get("/stream").Body, "data: v2 v8 3")
	load.StopWhole()
}

func TestAPromptBuiltIntoTheImageIsBlockedToo(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Service: "block_key: PROMPT_VERSION"})
	harness.StartLoad(t, s.URL+"/stream", 100)
	require.Equal(t, 3, s.Release(s.Image("v2", "PROMPT_VERSION=v7", "BAD_PROMPT=v7")).Code)
	assert.Equal(t, 4, s.Release(s.Image("v3", "PROMPT_VERSION=v7")).Code)
}
