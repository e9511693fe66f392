package config

import (
	"errors"
	"strings"

	"sluice/internal/secret"
	"sluice/internal/timespan"
)

// Hook is a check or a load generator that a plan can name.
type Hook struct {
	// Path is fetched from every canary instance.
	Path string `koanf:"path"`
	// URL is sent a POST that describes the release.
	URL   string     `koanf:"url"`
	Token secret.Ref `koanf:"token"`
	// Command runs on sluiced's host, with no shell.
	Command []string          `koanf:"command"`
	Timeout timespan.Duration `koanf:"timeout"`
}

func (h Hook) validate() error {
	kinds := 0
	for _, set := range []bool{h.Path != "", h.URL != "", len(h.Command) > 0} {
		if set {
			kinds++
		}
	}
	if kinds != 1 {
		return errors.New("set exactly one of path, url and command")
	}
	if h.Path != "" && !strings.HasPrefix(h.Path, "/") {
		return errors.New("path must start with /")
	}
	return under("url", checkURL(h.URL))
}
