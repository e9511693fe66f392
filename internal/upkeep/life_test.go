package upkeep

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice/internal/outside/docker"
)

func TestWhatCountsAgainstAPromotedVersion(t *testing.T) {
	promoted := time.Unix(1000, 0)
	// Each word is a mishap, 15 seconds after the one before.
	happened := func(story string) (mishaps []docker.Mishap) {
		for i, word := range strings.Fields(story) {
			m := map[string]docker.Mishap{
				"crash": {Kind: docker.Exited, Status: 1}, "exit": {Kind: docker.Exited},
				"signal": {Kind: docker.Signalled}, "oom": {Kind: docker.OutOfMemory},
			}[word]
			m.At = promoted.Add(time.Duration(i+1) * 15 * time.Second)
			mishaps = append(mishaps, m)
		}
		return mishaps
	}
	for name, c := range map[string]struct {
		story string
		life  Life
		fault string
	}{
		"two crashes":                   {"crash crash", Life{}, ""},
		"three":                         {"crash crash crash", Life{}, "is crash-looping: it has exited 3 times, last with status 1"},
		"a crash with no restart":       {"crash", Life{Down: true}, "exited with status 1, and nothing restarts it"},
		"no memory":                     {"oom crash", Life{}, "was killed for lack of memory"},
		"stopped by hand":               {"crash signal crash", Life{Down: true}, ""},
		"restarted by hand three times": {"signal crash signal crash signal crash", Life{}, ""},
		"a slow database after that":    {"signal exit crash crash crash crash", Life{}, ""},
		"a loop that outlasts that": {"signal exit crash crash crash crash crash crash crash",
			Life{}, "is crash-looping: it has exited 3 times, last with status 1"},
		"a reboot":                      {"crash crash crash crash crash", Life{EngineStarted: promoted.Add(time.Second), Down: true}, ""},
		"a worker that recycles itself": {"exit exit exit", Life{Worker: true}, ""},
		"a server that does":            {"exit exit exit", Life{}, "is crash-looping: it has exited 3 times, last with status 0"},
	} {
		c.life.Since, c.life.Mishaps = promoted, happened(c.story)
		assert.Equal(t, c.fault, c.life.Fault(), name)
	}
}
