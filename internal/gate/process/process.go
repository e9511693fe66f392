// Package process judges a canary by what its process does besides answering: the errors that it logs, and
// the memory and CPU that it takes. It does no I/O.
//
// Each gate compares it with the control, which is as young and as lightly loaded. With no control, an
// instance of the baseline stands in.
package process

import (
	"strings"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gate/logline"
)

// Reading is one look at a release while it splits traffic.
type Reading struct {
	// Elapsed is the time since the last reading.
	Elapsed time.Duration
	// Warm is set once the warm-up is over, and Due once the plan's comparison nearly is.
	Warm, Due bool
	// One instance of each arm. The canary's is as old as the control.
	Canary, Control, Baseline Instance
	// Rate is the whole service's requests a second, and Replicas the instances that share them at full traffic.
	Rate     float64
	Replicas int
	// StatsError and LogsError say why those could not be read, if they could not.
	StatsError, LogsError string
	// CanaryLog is that of all its instances, and OldLog that of the control or, if FromBaseline, of a baseline instance.
	CanaryLog, OldLog Log
	FromBaseline      bool
}

// Instance is what a container has done since the last reading. It is zero if there is none.
type Instance struct {
	Requests int64
	CPU      time.Duration
	// Memory is what it holds now, and Limit what it or its host allows, in bytes.
	Memory, Limit int64
}

// Log is what an arm has written since the last reading.
type Log struct {
	Errors    []logline.Event
	Requests  int64
	Instances int
}

// reference is the instance that the canary's CPU and memory are compared with, and its name.
func (r Reading) reference() (Instance, string) {
	if r.Control.Memory > 0 {
		return r.Control, control
	}
	return r.Baseline, baseline
}

const control, baseline = "control", "baseline"

// Gates is the state of the three gates for one release. The zero value is ready, and it round-trips through JSON.
type Gates struct {
	Logs   Logs   `json:"logs,omitzero"`
	Memory Memory `json:"memory,omitzero"`
	CPU    CPU    `json:"cpu,omitzero"`
	// StatsError and LogsError are those of the last reading.
	StatsError string `json:"statsError,omitempty"`
	LogsError  string `json:"logsError,omitempty"`
}

// Observe weighs a reading.
func (g *Gates) Observe(r Reading) {
	g.StatsError, g.LogsError = r.StatsError, r.LogsError
	if r.LogsError == "" {
		g.Logs.observe(r)
	}
	if r.StatsError == "" {
		g.Memory.observe(r)
		g.CPU.observe(r)
	}
}

// Reports gives each gate's verdict. A gate that had nothing to go on says so without holding the step, since a
// quiet service or a logging driver would otherwise hold up every release.
func (g *Gates) Reports(config gate.Config) []gate.Report {
	reports := []gate.Report{g.Logs.report(), g.Memory.report(), g.CPU.report()}
	for i, unread := range []string{g.LogsError, g.StatsError, g.StatsError} {
		report := &reports[i]
		report.Tier, report.Action = gate.Statistical, config.Action(report.Name)
		if unread != "" && report.Verdict != gate.Fail {
			report.Detail = notChecked + unread
		}
		if strings.HasPrefix(report.Detail, notChecked) {
			report.Verdict, report.Thin = gate.NoEvidence, true
		}
	}
	return reports
}

// Accept records that an operator has seen a gate's failure and let the release go on. It is not raised again.
func (g *Gates) Accept(name string) {
	switch name {
	case gate.Logs:
		g.Logs.accept()
	case gate.Memory:
		g.Memory.accept()
	case gate.CPU:
		g.CPU.accept()
	}
}

const notChecked = "not checked: "

// finding is a failure, which stands until it is accepted.
type finding struct {
	Failure  string `json:"failure,omitempty"`
	Accepted bool   `json:"accepted,omitempty"`
}

func (f *finding) accept() { f.Accepted = f.Failure != "" }

// verdict completes a report whose detail is that of a pass.
func (f *finding) verdict(report gate.Report) gate.Report {
	report.Verdict = gate.Pass
	switch {
	case f.Accepted:
		report.Detail = "accepted by an operator: " + f.Failure
	case f.Failure != "":
		report.Verdict, report.Detail, report.Evidence = gate.Fail, f.Failure, max(report.Evidence, report.Threshold)
	}
	return report
}

// Due reports whether a comparison is near enough to its end for the memory gate to give its verdict.
func Due(compared, planned time.Duration) bool {
	return compared >= planned-max(planned/10, 10*time.Second)
}

// Interval is the time between readings, which gives a short plan enough of them and spares Docker in a long one.
func Interval(planned time.Duration) time.Duration {
	return min(max(planned/150, time.Second), 6*time.Second)
}
