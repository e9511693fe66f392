package harness

import (
	"os"
	"strings"
	"syscall"
)

// Edit replaces some text in sluice.yaml, sends sluiced SIGHUP, and returns what sluiced logged about it.
func (s *Stack) Edit(old, replacement string) string {
	s.t.Helper()
	content, err := os.ReadFile(s.ConfigFile)
	Must(s.t, err)
	Must(s.t, Unless(strings.Contains(string(content), old), "sluice.yaml lacks %q", old))
	Must(s.t, os.WriteFile(s.ConfigFile, []byte(strings.Replace(string(content), old, replacement, 1)), 0o600))
	logged := len(s.Sluiced.Log())
	s.Sluiced.Signal(syscall.SIGHUP)
	Eventually(s.t, func() error {
		return Unless(strings.Contains(s.Sluiced.Log()[logged:], "reloaded"), "sluiced has not read its file again")
	})
	return s.Sluiced.Log()[logged:]
}
