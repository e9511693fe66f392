package api

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplayKeepsItsFormInJSON(t *testing.T) {
	for text, on := range map[string]bool{`true`: true, `false`: false, `{"exclude":["/logout"]}`: true} {
		var s Service
		require.NoError(t, json.Unmarshal([]byte(`{"replay":`+text+`}`), &s))
		assert.Equal(t, on, s.Replay.On())
		again, err := json.Marshal(s.Replay)
		require.NoError(t, err)
		assert.JSONEq(t, text, string(again))
	}
	for _, text := range []string{`{"exclud":["/logout"]}`, `1`, `["/logout"]`} {
		assert.Error(t, json.Unmarshal([]byte(text), new(Replay)), text)
	}
	for _, excluded := range []string{"logout", "/out?now", "/log*"} {
		assert.Error(t, (&Replay{Exclude: []string{excluded}}).validate(), excluded)
	}
}

func TestAnExclusionCoversEverySpellingOfItsPath(t *testing.T) {
	r := &Replay{Exclude: []string{"/logout/", "/users/{id}/export", "/track/*"}}
	for _, path := range []string{
		"/logout", "/logout/all", "//LogOut", "/a/../logout", "/logout/..", "/logout.json", "/logout;s=1", "/users/7/export", "/track/x/y",
	} {
		assert.False(t, r.Allows(path), path)
	}
	for _, path := range []string{"/", "/logouts", "/api/logout", "/users/7", "/tracks"} {
		assert.True(t, r.Allows(path), path)
	}
}
