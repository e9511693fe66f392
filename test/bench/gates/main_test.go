package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// This is a smoke test. So few bakes show a gate that is badly wrong, but cannot show that a rate is
// within 1%: that takes make bench-gates.
func TestSmokeOfEveryRow(t *testing.T) {
	for only, bakes := range map[string]int{
		"^Healthy:": 25, "^Regression:": 100, "^Healthy, request": 8, "^Regression, request": 40,
		"^Healthy(, with| but)": 4, "^(Regression, with|Regression with|Regression on|Regression beside|Other)": 20,
	} {
		var out strings.Builder
		missed := bench{out: &out, bakes: bakes, seed: 1, only: regexp.MustCompile(only)}.run()
		assert.Empty(t, missed, out.String())
		assert.Contains(t, out.String(), "rps")
	}
}
