package release_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/release"
)

func TestWhatABlockMatches(t *testing.T) {
	prompt := map[string]string{"PROMPT": "v7"}
	block := release.Block{Version: release.Version{Name: "1.4-abc", Given: "1.4", ImageID: "a", Env: prompt, Key: "v7"}}
	block.Version.Changes = block.Version.ChangesFrom(release.Version{})
	later := release.Version{Name: "1.6", ImageID: "a", Env: map[string]string{"PROMPT": "v7", "OTHER": "1"}}
	later.Changes = later.ChangesFrom(release.Version{Env: map[string]string{"OTHER": "1"}})
	for name, c := range map[string]struct {
		version release.Version
		blocked bool
	}{
		"the same content under another tag":    {release.Version{Name: "retagged", ImageID: "a", Env: prompt}, true},
		"a rebuild under the given name":        {release.Version{Name: "1.4", ImageID: "b"}, true},
		"a rebuild with the same key":           {release.Version{Name: "1.5", ImageID: "b", Key: "v7"}, true},
		"the same image without the change":     {release.Version{Name: "1.3", ImageID: "a"}, false},
		"the same change over a later baseline": {later, true},
		"a fix":                                 {release.Version{Name: "1.5", ImageID: "b", Key: "v8"}, false},
	} {
		assert.Equal(t, c.blocked, block.Matches(c.version), name)
	}
	moving := release.Block{Version: release.Version{Name: "latest", ImageID: "a"}}
	assert.False(t, moving.Matches(release.Version{Name: "latest", ImageID: "b"}), "a tag is not an identity")
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	for want, req := range map[string]release.Request{
		"service name":       {Service: "../x", Image: "a"},
		"version name":       {Service: "s", Image: "a", Version: "v1\r\nX: y"},
		"variable name":      {Service: "s", Env: map[string]string{"A=B": ""}},
		"NUL":                {Service: "s", Env: map[string]string{"A": "\x00"}},
		"the limit is 1000":  {Service: "s", Image: "a", Reason: strings.Repeat("x", 1001)},
		"nothing to release": {Service: "s"},
		"a rollback takes":   {Service: "s", Rollback: true, Image: "a"},
	} {
		assert.ErrorContains(t, req.Validate(), want)
	}
}
