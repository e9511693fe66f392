package routing

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACookieHoldsOnlyForItsReleaseAndSecret(t *testing.T) {
	client := Client{NewClient().Position, SentBack}
	cookie := NewAffinity("r1", "secret").Cookie(client)
	got, ok := NewAffinity("r1", "secret").Verify(cookie)
	assert.True(t, ok)
	assert.Equal(t, client, got)
	for _, other := range []*Affinity{NewAffinity("r2", "secret"), NewAffinity("r1", "another")} {
		_, ok := other.Verify(cookie)
		assert.False(t, ok)
	}
}

func TestNamedClientsAreDrawnAfreshForEachRelease(t *testing.T) {
	pool, instances := split(10, 1, 1)
	onCanary := func(a *Affinity, client int) bool {
		return instances[pool.At(a.Position(strconv.Itoa(client)))].Version == "b"
	}
	first, otherGateway, second := NewAffinity("r1", "a"), NewAffinity("r1", "b"), NewAffinity("r2", "a")
	var once, twice int
	for client := range 10_000 {
		require.Equal(t, onCanary(first, client), onCanary(otherGateway, client))
		if onCanary(first, client) {
			if once++; onCanary(second, client) {
				twice++
			}
		}
	}
	assert.InDelta(t, 1000, once, 120)
	assert.InDelta(t, 100, twice, 40)
}

func FuzzVerify(f *testing.F) {
	foreign := NewAffinity("r1", "another").Cookie(NewClient())
	f.Add(foreign)
	f.Add("\r\n" + foreign[2:])
	affinity := NewAffinity("r1", "secret")
	f.Fuzz(func(t *testing.T, cookie string) {
		_, ok := affinity.Verify(cookie)
		require.False(t, ok)
	})
}
