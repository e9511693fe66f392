package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/test/harness"
)

func TestDoctorNamesAProxyWhoseHeadersAreDroppedUntilItIsTrusted(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{})
	assert.NotContains(t, s.Do("doctor"), "trusted_proxies")
	s.Get("/", "X-Forwarded-Proto", "https")
	assert.Regexp(t, `1 requests from 127\.0\.0\.1.*gateway.trusted_proxies`, s.Do("doctor"))

	written, err := os.ReadFile(s.ConfigFile)
	harness.Must(t, err)
	trusting := strings.Replace(string(written), "gateway: {", "gateway: {trusted_proxies: [127.0.0.1], ", 1)
	harness.Must(t, os.WriteFile(s.ConfigFile, []byte(trusting), 0o600))
	s.Gateway.Signal(syscall.SIGHUP)
	harness.Eventually(t, func() error {
		findings := s.Do("doctor")
		return harness.Unless(!strings.Contains(findings, "trusted_proxies"), "%s", findings)
	})
}
