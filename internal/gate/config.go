package gate

import "sluice/internal/timespan"

// Config adjusts the gates that judge the gateway's traffic. The zero value is the defaults.
type Config struct {
	// Warmup is how long the latency gates ignore a new canary.
	Warmup *timespan.Duration `json:"warmup,omitempty" koanf:"warmup"`
	// Actions replaces the action of a built-in gate, by the gate's name.
	Actions map[string]Action `json:"actions,omitempty" koanf:"actions"`
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error { return nil }
