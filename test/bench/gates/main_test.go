package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The full benchmark takes minutes. This runs every row on fewer bakes, with a fixed seed.
func TestEveryRowMeetsItsTarget(t *testing.T) {
	for only, bakes := range map[string]int{"^Healthy:": 25, "^Regression:": 100, "^Healthy, request": 8, "^Regression, request": 40} {
		var out strings.Builder
		missed := bench{out: &out, bakes: bakes, seed: 1, only: regexp.MustCompile(only)}.run()
		assert.Empty(t, missed, out.String())
		assert.Contains(t, out.String(), "rps")
	}
}
