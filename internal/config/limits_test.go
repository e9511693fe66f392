package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

func TestAFileThatIsTooMuchGetsOneShortError(t *testing.T) {
	laughs := "x-0: &a0 []\n" + numbered("x-%[2]d: &a%[2]d ["+strings.Repeat("*a%[1]d,", 10)+"]\n", 9)
	for want, content := range map[string]string{
		`line 2: mapping key "a" already defined at line 1`:   strings.Repeat("a: b\n", 2000),
		`line 3: mapping key "web" already defined at line 2`: "services:\n" + strings.Repeat("  web: {}\n", 2000),
		"one section may have 20000 keys":                     numbered("k%d: %d\n", 30_000),
		"more than the limit of 400000 keys":                  "tokens: [" + strings.Repeat("a,", 1_500_000) + "]",
		"aliasing takes the file over":                        laughs,
		"an alias refers to itself":                           "services: &loop {web: *loop}",
		"nested more than 32 deep":                            "tokens: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000),
		"a key may be 600 bytes":                              "? " + strings.Repeat("k", 1<<20) + "\n: v",
		"and 4980 more":                                       numbered("k%d: %d\n", 5000),
		`api.listen: "xxx`:                                    "api: {listen: " + strings.Repeat("x", 1<<20) + "}",
	} {
		path := filepath.Join(t.TempDir(), "sluice.yaml")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := Load(path)
		require.Error(t, err, want)
		require.Less(t, len(err.Error()), 8000, want)
		assert.ErrorContains(t, err, want)
	}
}
