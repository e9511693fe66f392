// Package timespan holds a duration that reads and writes as text, such as "15m".
package timespan

import (
	"fmt"
	"strings"
	"time"
)

// Duration is a time.Duration that JSON and YAML spell the way people do.
type Duration time.Duration

// Std converts to the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// Or returns d, or fallback when d is unset.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return d.Std()
}

// String leaves out trailing zero units: "15m", not "15m0s".
func (d Duration) String() string {
	s := d.Std().String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText refuses a bare number, whose unit would be a guess.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.ReplaceAll(string(text), " ", ""))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration: write a number and a unit, such as 30s, 15m or 2h", text)
	}
	*d = Duration(parsed)
	return nil
}
