package server

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice/internal/ledger"
	"sluice/internal/server/api"
)

func TestSilenceRunsFromTheLastFiringOrTheFirstRelease(t *testing.T) {
	now := time.Now()
	old, recent := now.AddDate(0, -7, 0), now.AddDate(0, -5, 0)
	review := summarise(nil, []ledger.Activity{
		{Service: "unreleased"}, {Service: "new", FirstRelease: recent}, {Service: "lively", FirstRelease: old, LastFiring: recent},
		{Service: "never", FirstRelease: old}, {Service: "once", FirstRelease: old, LastFiring: old},
	}, now)
	assert.Equal(t, []api.Silent{{Service: "never", Since: old}, {Service: "once", Since: old}}, review.Silent)
}
