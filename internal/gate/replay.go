package gate

// The gates that judge replayed requests.
const (
	ReplayErrors    = "replay-errors"
	ReplayResponses = "replay-responses"
	ReplayLatency   = "replay-latency"
)

// ReplayGates lists them.
var ReplayGates = [...]string{ReplayErrors, ReplayResponses, ReplayLatency}

// Replays is how a release's replayed requests have gone.
type Replays struct {
	// Rehearsed is set once the sample has been tried and every symptom proved or dropped.
	Rehearsed bool `json:"rehearsed,omitempty"`
	// Routes counts those on which the two versions were compared.
	Routes int `json:"routes"`
	// Canary and Baseline count the requests that were compared, and those that each alone failed.
	Canary   Counts `json:"canary"`
	Baseline Counts `json:"baseline"`
	// Served counts the canary's good responses to replays in this step.
	Served int64 `json:"served"`
	// Doubtful is set while the canary must not pass on replays, and Grave while it must have no users.
	Doubtful bool `json:"doubtful,omitempty"`
	Grave    bool `json:"grave,omitempty"`
	// Strained is set while replays give way to users.
	Strained bool `json:"strained,omitempty"`
}

// Add returns the view over two gateways, each of which has a sample of its own.
func (r Replays) Add(o Replays) Replays {
	return Replays{
		Rehearsed: r.Rehearsed && o.Rehearsed, Routes: max(r.Routes, o.Routes), Served: r.Served + o.Served,
		Canary: r.Canary.Add(o.Canary), Baseline: r.Baseline.Add(o.Baseline),
		Doubtful: r.Doubtful || o.Doubtful, Grave: r.Grave || o.Grave, Strained: r.Strained || o.Strained,
	}
}

// Finding is a symptom that replays have shown to follow the canary's version.
type Finding struct {
	Gate     string `json:"gate"`
	Route    string `json:"route,omitempty"`
	Detail   string `json:"detail"`
	Canary   Counts `json:"canary"`
	Baseline Counts `json:"baseline"`
}
