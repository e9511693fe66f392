package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

// The values of SHUTDOWN.
const (
	graceful = "graceful"
	abrupt   = "abrupt"
	ignore   = "ignore"
)

type behaviour struct {
	version, promptVersion string
	// badPrompt is the PROMPT_VERSION whose streams end in a render_error.
	badPrompt   string
	errorRate   float64
	errorStatus int
	latency     time.Duration
	// A share tailRate of requests takes tailLatency instead.
	tailRate    float64
	tailLatency time.Duration
	// A share hangRate of requests is never answered.
	hangRate float64
	// A share outcomeRate of responses reports outcome in X-Sluice-Outcome.
	outcome     string
	outcomeRate float64
	// startup is how long /healthz fails for.
	startup    time.Duration
	shutdown   string
	crashAfter time.Duration
	// upstream is the URL that /call relays.
	upstream string
	// logLine is logged for each request.
	logLine string
}

func defaults() behaviour {
	return behaviour{version: "dev", errorStatus: 500, tailLatency: time.Second, outcomeRate: 1, shutdown: graceful}
}

// variables returns a setter for each name.
func (b *behaviour) variables() map[string]func(string) error {
	return map[string]func(string) error{
		"APP_VERSION":    text(&b.version),
		"PROMPT_VERSION": text(&b.promptVersion),
		"BAD_PROMPT":     text(&b.badPrompt),
		"ERROR_RATE":     share(&b.errorRate),
		"ERROR_STATUS":   b.setStatus,
		"LATENCY":        duration(&b.latency),
		"TAIL_RATE":      share(&b.tailRate),
		"TAIL_LATENCY":   duration(&b.tailLatency),
		"HANG_RATE":      share(&b.hangRate),
		"OUTCOME":        text(&b.outcome),
		"OUTCOME_RATE":   share(&b.outcomeRate),
		"STARTUP":        duration(&b.startup),
		"SHUTDOWN":       b.setShutdown,
		"CRASH_AFTER":    duration(&b.crashAfter),
		"LOG_LINE":       text(&b.logLine),
		"UPSTREAM":       text(&b.upstream),
	}
}

func (b *behaviour) set(name, value string) error {
	set, ok := b.variables()[name]
	if !ok {
		return fmt.Errorf("there is no variable %q", name)
	}
	if err := set(value); err != nil {
		return fmt.Errorf("%s=%q: %w", name, value, err)
	}
	return nil
}

func text(field *string) func(string) error {
	return func(value string) error { *field = value; return nil }
}

func duration(field *time.Duration) func(string) error {
	return func(value string) (err error) { *field, err = time.ParseDuration(value); return err }
}

func share(field *float64) func(string) error {
	return func(value string) (err error) {
		if *field, err = strconv.ParseFloat(value, 64); err == nil && *field >= 0 && *field <= 1 {
			return nil
		}
		return errors.New("use a number from 0 to 1")
	}
}

func (b *behaviour) setStatus(value string) (err error) {
	if b.errorStatus, err = strconv.Atoi(value); err != nil || b.errorStatus < 200 || b.errorStatus > 599 {
		return errors.New("use an HTTP status from 200 to 599")
	}
	return nil
}

func (b *behaviour) setShutdown(value string) error {
	if value != graceful && value != abrupt && value != ignore {
		return errors.New("use graceful, abrupt or ignore")
	}
	b.shutdown = value
	return nil
}
