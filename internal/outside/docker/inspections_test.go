package docker

import (
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnInspectionIsReusedOnlyWhileNothingCanHaveChanged(t *testing.T) {
	listed := container.Summary{ID: "a", Names: []string{"/web"}, State: container.StateRunning, Status: "Up 2 hours"}
	renamed, sick := listed, listed
	renamed.Names, sick.Status = []string{"/old"}, "Up 2 hours (unhealthy)"
	nothing, event := func(*inspections) {}, func(in *inspections) { in.forget("a") }
	for name, c := range map[string]struct {
		during, between func(*inspections)
		then            container.Summary
		after           time.Duration
		calls           int
	}{
		"nothing happens":               {nothing, nothing, listed, time.Second, 1},
		"another container's event":     {nothing, func(in *inspections) { in.forget("b") }, listed, 0, 1},
		"its own event":                 {nothing, event, listed, 0, 2},
		"an event overtakes the answer": {event, nothing, listed, 0, 2},
		"the events break off":          {nothing, func(in *inspections) { in.follow(false) }, listed, 0, 2},
		"it is renamed":                 {nothing, nothing, renamed, 0, 2},
		"its health changes":            {nothing, nothing, sick, 0, 2},
		"time passes":                   {nothing, nothing, listed, inspectionLasts, 2},
	} {
		in, now, calls := &inspections{}, time.Now(), 0
		in.follow(true)
		inspect := func() (Container, error) {
			calls++
			c.during(in)
			return Container{}, nil
		}
		_, err := in.get(now, listed, inspect)
		require.NoError(t, err)
		c.between(in)
		_, err = in.get(now.Add(c.after), c.then, inspect)
		require.NoError(t, err)
		assert.Equal(t, c.calls, calls, name)
	}
}
