package bake_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/bake"
	"sluice/internal/gate"
)

// alarms counts, of 200 quarters of an hour at 5 requests a second, those with an alarm, and the most failures that one took.
func alarms(before, after float64) (count int, most int64) {
	dice := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		a := bake.Aftermath{Usual: before, Served: true}
		var counts gate.Counts
		for range 900 * 5 {
			counts.Total++
			if dice.Float64() < after {
				counts.Bad++
			}
			if counts.Total%5 == 0 && a.Add(counts, true) != "" {
				count, most = count+1, max(most, counts.Bad)
				break
			}
		}
	}
	return count, most
}

func TestTheAlarmAfterAMigrationNeedsMoreFailuresThanBefore(t *testing.T) {
	for _, usual := range []float64{0, 0.001, 0.02, 0.3} {
		count, _ := alarms(usual, usual)
		assert.LessOrEqual(t, count, 10, "a baseline that goes on failing %v of its requests", usual)
	}
	for _, broken := range []float64{0.05, 1} {
		count, most := alarms(0, broken)
		assert.Equal(t, 200, count)
		assert.LessOrEqual(t, most, int64(8))
	}
}

func TestABaselineThatStopsServingAfterAMigrationRaisesTheAlarm(t *testing.T) {
	for served, harm := range map[bool]string{true: "no longer passes its health check", false: ""} {
		a := bake.Aftermath{Served: served}
		assert.Empty(t, a.Add(gate.Counts{}, false)+a.Add(gate.Counts{}, false))
		assert.Equal(t, harm, a.Add(gate.Counts{}, false))
	}
}
