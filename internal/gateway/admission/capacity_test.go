package admission

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCapacityLeavesAReserve(t *testing.T) {
	t.Parallel()
	assert.Equal(t, Capacity{Requests: 433, Clients: 491, Admins: 48}, capacityFor(1024, 1<<40, 2))
	assert.Equal(t, capacityFor(4096, 1<<40, 2), capacityFor(1<<20, 256<<20, 2), "memory binds too")
	assert.Equal(t, Capacity{Requests: 120, Clients: 136, Admins: 48}, capacityFor(1024, 1<<40, 1000))
}
