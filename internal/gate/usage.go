package gate

// The gates that compare the canary's process with the control's. sluiced judges them, from what Docker reports.
const (
	Logs   = "logs"
	Memory = "memory"
	CPU    = "cpu"
)

// Usage is what one instance takes from its host.
type Usage struct {
	// Cores is its recent CPU time for each second.
	Cores float64 `json:"cores"`
	// Memory is in bytes, without the files that the kernel has cached for it.
	Memory int64 `json:"memory"`
}

// Usages holds that of one instance of each arm. An arm that was not read is zero.
type Usages struct {
	Baseline Usage `json:"baseline,omitzero"`
	Canary   Usage `json:"canary,omitzero"`
	Control  Usage `json:"control,omitzero"`
}
