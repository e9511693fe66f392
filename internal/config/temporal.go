package config

// Temporal sets up the embedded server. The standard TEMPORAL_* settings choose an external one.
type Temporal struct {
	Listen string `koanf:"listen"`
}

func defaultTemporal() Temporal { return Temporal{Listen: "127.0.0.1:7233"} }

// Validate reports every setting that cannot work.
func (t Temporal) Validate() error { return under("listen", checkListen(t.Listen)) }
