package series

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheRateOfSparseTrafficIsItsTrueOne(t *testing.T) {
	for _, every := range []int{1, 10, 100} {
		var traffic Traffic
		now := time.Unix(0, 0)
		for second := -300; second < 1000; second++ {
			traffic.Sample(now)
			if second >= 0 && second%every == 0 {
				traffic.Count(false)
			}
			now = now.Add(time.Second)
			rate, _ := traffic.Recent(now)
			assert.LessOrEqual(t, rate, max(1.2/float64(every), 1.0/60), "one in %d s, after %d s", every, second)
			if second >= 4*every {
				assert.InEpsilon(t, 1/float64(every), rate, 0.21, "one in %d s, after %d s", every, second)
			}
		}
	}
}
