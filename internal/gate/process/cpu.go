package process

import (
	"fmt"
	"time"

	"sluice/internal/gate"
	"sluice/internal/plain"
)

const (
	// A round lasts until it has had this time, and this many requests in each arm.
	cpuRoundTime, cpuRoundRequests = 3 * time.Second, 20
	// An arm loses a round by taking clearlyDearer times the other's CPU for each request. The gate fails only if
	// the canary has lately taken twice as much, and that would come to extraCores more at full traffic.
	clearlyDearer, twice, extraCores = 1.5, 2, 0.05
	// cpuMemory is the share of the earlier rounds that each new one keeps.
	cpuMemory = 0.9
	// idleCores is the most that an instance of the baseline is taken to use with no requests.
	idleCores = 0.005
)

// CPU fails when the canary keeps taking at least twice the old version's CPU time for each request.
type CPU struct {
	finding
	// Round is the one in progress, and Recent sums those before it, with the older ones fading.
	Round  spent `json:"round"`
	Recent spent `json:"recent"`
	Duel   duel  `json:"duel"`
	// Against names the arm that it is compared with.
	Against string `json:"against,omitempty"`
}

// spent is each arm's requests and seconds of CPU, over some seconds.
type spent struct {
	Seconds  float64    `json:"seconds"`
	Requests [2]float64 `json:"requests"`
	CPU      [2]float64 `json:"cpu"`
}

func (s *spent) add(kept float64, more spent) {
	s.Seconds = kept*s.Seconds + more.Seconds
	for arm := range s.CPU {
		s.Requests[arm] = kept*s.Requests[arm] + more.Requests[arm]
		s.CPU[arm] = kept*s.CPU[arm] + more.CPU[arm]
	}
}

func (s spent) perRequest(arm int) float64 { return s.CPU[arm] / s.Requests[arm] }

// fair is the most CPU that the old version could have needed for the canary's requests. What a process spends while
// idle does not shrink with its traffic, so an arm with fewer requests seems dearer than it is.
func (s spent) fair(against string) float64 {
	idle := s.CPU[old]
	if against == baseline {
		idle = min(idle, idleCores*s.Seconds)
	}
	share := s.Requests[canary] / s.Requests[old]
	return share*s.CPU[old] + max(0, 1-share)*idle
}

func (c *CPU) observe(r Reading) {
	reference, against := r.reference()
	if !r.Warm || c.Failure != "" || reference.Memory == 0 {
		return
	}
	if against != c.Against {
		c.Against, c.Round, c.Recent = against, spent{}, spent{}
	}
	c.Round.add(1, spent{
		Seconds:  r.Elapsed.Seconds(),
		Requests: [2]float64{float64(r.Canary.Requests), float64(reference.Requests)},
		CPU:      [2]float64{r.Canary.CPU.Seconds(), reference.CPU.Seconds()},
	})
	round := c.Round
	if round.Seconds < cpuRoundTime.Seconds() || min(round.Requests[canary], round.Requests[old]) < cpuRoundRequests {
		return
	}
	c.Round = spent{}
	c.Recent.add(cpuMemory, round)
	fair := round.fair(against)
	cheaper := round.perRequest(old) > clearlyDearer*round.perRequest(canary)
	if dearer := round.CPU[canary] > clearlyDearer*fair; dearer || cheaper {
		c.Duel.record(dearer, 0.5)
	}

	each, before := c.Recent.perRequest(canary), c.Recent.perRequest(old)
	if c.Duel.wealth() >= 1/alpha && c.Recent.CPU[canary] >= twice*c.Recent.fair(against) && (each-before)*r.Rate >= extraCores {
		c.Failure = fmt.Sprintf("%s; at the full %s requests a second it would need %s cores, not %s",
			c.compare(), plain.Number(r.Rate), plain.Number(each*r.Rate), plain.Number(before*r.Rate))
	}
}

func (c *CPU) compare() string {
	return fmt.Sprintf("the canary takes %s of CPU for each request, and the %s %s",
		plain.Millis(1000*c.Recent.perRequest(canary)), c.Against, plain.Millis(1000*c.Recent.perRequest(old)))
}

func (c *CPU) report() gate.Report {
	report := gate.Report{
		Name: gate.CPU, Evidence: min(c.Duel.wealth(), 1/alpha), Threshold: 1 / alpha,
		Detail: notChecked + "too few requests since the warm-up",
	}
	if c.Recent.Seconds > 0 {
		report.Detail = c.compare()
	}
	return c.verdict(report)
}
