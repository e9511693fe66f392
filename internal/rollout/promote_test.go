package rollout

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/outside/docker"
	"sluice/internal/release"
)

func TestABatchLeavesThreeQuartersUpAndNeverOutnumbersTheCanaries(t *testing.T) {
	for _, c := range []struct{ replicas, replaced, canaries, want int }{
		{20, 0, 20, 1}, {20, 1, 20, 5}, {20, 6, 2, 2}, {20, 6, 0, 1}, {7, 1, 7, 1}, {8, 1, 8, 2},
	} {
		assert.Equal(t, c.want, batchSize(c.replicas, c.replaced, c.canaries), "%+v", c)
	}
}

func TestAnEndingWaitsForTheContainersThatARetryWouldFinish(t *testing.T) {
	ending, passing := release.End(release.Failed, "it cannot start"), errors.New("no answer")
	outcome := func(errs ...error) error {
		left := make(chan error, len(errs))
		for _, err := range errs {
			left <- err
		}
		return each(make([]docker.Container, len(errs)), func(docker.Container) error { return <-left })
	}
	assert.NoError(t, outcome(nil, nil))
	assert.Equal(t, ending, outcome(nil, ending))
	assert.Equal(t, passing, outcome(ending, passing, ending))
}
