package preflight

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/outside/docker"
)

func TestAPortThatMovesIsFollowed(t *testing.T) {
	type hints = docker.PortHints
	command := func(line string) hints { return hints{Command: strings.Fields(line)} }
	for name, c := range map[string]struct {
		old, next hints
		want      int
	}{
		"EXPOSE":             {hints{Exposed: []int{8080}}, hints{Exposed: []int{9000}}, 9000},
		"one more EXPOSE":    {hints{Exposed: []int{8080}}, hints{Exposed: []int{8080, 9000}}, 8080},
		"two candidates":     {hints{Exposed: []int{8080}}, hints{Exposed: []int{9000, 9001}}, 8080},
		"an unrelated port":  {hints{Exposed: []int{80}}, hints{Exposed: []int{9000}}, 8080},
		"PORT":               {hints{Variable: "8080"}, hints{Variable: "9000"}, 9000},
		"a new PORT":         {hints{Exposed: []int{8080}}, hints{Variable: "9000", Exposed: []int{8080}}, 9000},
		"the owner's PORT":   {hints{Variable: "8080", Exposed: []int{8080}}, hints{Variable: "8080", Exposed: []int{9000}}, 8080},
		"the owner's ports":  {hints{Chosen: []int{8080}, Exposed: []int{8080}}, hints{Chosen: []int{9000}, Exposed: []int{8080}}, 9000},
		"a published port":   {hints{Chosen: []int{8080}, Exposed: []int{8080}}, hints{Chosen: []int{8080}, Exposed: []int{9000}}, 9000},
		"the command":        {command("gunicorn -w 16 -b 0.0.0.0:8080"), command("gunicorn -w 16 -b 0.0.0.0:9000"), 9000},
		"another of its own": {command("gunicorn -w 16 -b :8080"), command("gunicorn -w 32 -b :8080"), 8080},
	} {
		assert.Equal(t, c.want, movedPort(8080, c.old, c.next), name)
	}
}
