package preflight

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/config"
	"sluice/internal/fleet"
	"sluice/internal/gateway/api"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
)

type variables = map[string]string

func TestAVersionIsNamedByItsTagAndALoneVariable(t *testing.T) {
	for want, v := range map[string]release.Version{
		"1.4":      {Image: "shop:1.4"},
		"latest":   {Image: "shop"},
		"1.4+v7":   {Image: "shop:1.4", Env: variables{"PROMPT": "v7"}},
		"1.5":      {Image: "shop:1.5", Env: variables{"PROMPT": "v7", "MODEL": "large"}},
		"1.6":      {Image: "shop:1.6", Env: variables{"PROMPT": "not a name"}},
		"01234567": {Image: "sha256:0123456789ab", ImageID: "sha256:0123456789ab"},
	} {
		e := &examination{req: release.Request{Env: v.Env}}
		assert.Equal(t, want, e.nameFor(v))
	}
}

func TestAVariableThatIsSetBackDropsOutOfTheVersion(t *testing.T) {
	for name, c := range map[string]struct{ released, asked, want variables }{
		"changed":                  {nil, variables{"MODE": "new"}, variables{"MODE": "new"}},
		"set to what it is":        {nil, variables{"MODE": "owner's"}, variables{}},
		"set back":                 {variables{"MODE": "new"}, variables{"MODE": "owner's"}, variables{}},
		"new, and empty":           {nil, variables{"FLAG": ""}, variables{"FLAG": ""}},
		"beside an earlier change": {variables{"MODE": "new"}, variables{"FLAG": "1"}, variables{"MODE": "new", "FLAG": "1"}},
	} {
		e := &examination{req: release.Request{Env: c.asked}, originals: map[string]*string{}}
		e.pool.State.Live.Env = c.released
		running := variables{"MODE": "owner's"}
		if c.released != nil {
			running, e.originals["MODE"] = c.released, new("owner's")
		}
		assert.Equal(t, c.want, e.changedEnv(running, docker.Image{}), name)
	}
}

func TestWhichImagesAServiceMayRun(t *testing.T) {
	for _, c := range []struct {
		images  []string
		ref     string
		allowed bool
	}{
		{nil, "shop:2", true},
		{nil, "docker.io/library/shop:2", true},
		{nil, "example.com/shop:2", false},
		{nil, "Not An Image", false},
		{[]string{"example.com/shop"}, "example.com/shop:2", true},
		{[]string{"example.com/shop"}, "example.com/shop/other:2", false},
		{[]string{"example.com/shop"}, "shop:2", false},
	} {
		e := &examination{}
		e.pool.Service.Images, e.pool.State.Live.Image = c.images, "shop:1"
		assert.Equal(t, c.allowed, e.allowed(c.ref), "%s under %q", c.ref, c.images)
		assert.Equal(t, !c.allowed, release.HasProblem(e.findings), c.ref)
	}
}

func TestWhenAReleaseIsRehearsed(t *testing.T) {
	on := &api.Replay{}
	for name, c := range map[string]struct {
		replay           *api.Replay
		rehearse, outage bool
		want             release.Rehearsal
		refused          bool
	}{
		"a release":                  {},
		"a release with replay":      {replay: on, want: release.RehearseFirst},
		"a fix for an outage":        {replay: on, outage: true},
		"a rehearsal":                {replay: on, rehearse: true, want: release.RehearseOnly},
		"a rehearsal without replay": {rehearse: true, refused: true},
		"a rehearsal in an outage":   {replay: on, rehearse: true, outage: true, refused: true},
	} {
		e := &examination{req: release.Request{Rehearse: c.rehearse}, outage: c.outage}
		e.checkReplay(config.Service{Routing: api.Service{Replay: c.replay}})
		assert.Equal(t, c.want, e.plan.Rehearsal, name)
		assert.Equal(t, c.refused, release.HasProblem(e.findings), name)
	}
}

func TestAScannerIsNotTakenForAProxy(t *testing.T) {
	for _, c := range []struct {
		peer     api.UntrustedPeer
		warnings int
	}{
		{api.UntrustedPeer{Address: "127.0.0.1", Requests: 1}, 1},
		{api.UntrustedPeer{Address: "172.18.0.4", Requests: 1}, 1},
		{api.UntrustedPeer{Address: "203.0.113.9", Requests: 99}, 0},
		{api.UntrustedPeer{Address: "203.0.113.9", Requests: 100}, 1},
	} {
		var list checklist
		warnOfDroppedHeaders(&list, fleet.Condition{Condition: api.Condition{UntrustedPeers: []api.UntrustedPeer{c.peer}}})
		assert.Len(t, list.findings, c.warnings, "%+v", c.peer)
	}
}
