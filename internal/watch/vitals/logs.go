package vitals

import (
	"time"

	"sluice/internal/gate/logline"
	"sluice/internal/gate/process"
	"sluice/internal/outside/docker"
)

// span is a stretch of time. A zero end leaves it open.
type span struct{ from, to time.Time }

func (s span) holds(at time.Time) bool {
	return !at.Before(s.from) && (s.to.IsZero() || !at.After(s.to))
}

// commonSpan is the time for which every log was read whole. An arm that writes too much to read would otherwise
// seem to have fewer errors.
func commonSpan(subjects []*subject) (common span) {
	for _, s := range subjects {
		if s.excerpt.Skipped && s.excerpt.First.After(common.from) {
			common.from = s.excerpt.First
		}
		if s.excerpt.Cut && (common.to.IsZero() || s.excerpt.Last.Before(common.to)) {
			common.to = s.excerpt.Last
		}
	}
	return common
}

// logOf finds the errors that an arm's containers have written. The first excerpt of each container holds its
// start-up lines, and is left out.
func logOf(subjects []*subject, common span) (log process.Log) {
	for _, s := range subjects {
		if !s.before.Reading || s.fresh() {
			continue
		}
		log.Instances++
		log.Requests += s.now.Requests - s.before.Requests
		log.Errors = append(log.Errors, errorsOf(s.excerpt, common)...)
	}
	return log
}

// errorsOf finds the errors in a part of a container's log, and masks their secrets. Masking follows parsing, since
// JSON may spell a secret with escapes.
func errorsOf(excerpt docker.Excerpt, within span) (events []logline.Event) {
	mask := excerpt.Mask
	for _, stream := range excerpt.Streams {
		var lines []string
		for _, line := range stream {
			if within.holds(line.At) {
				lines = append(lines, line.Text)
			}
		}
		for _, event := range logline.Errors(lines) {
			events = append(events, logline.Event{Kind: mask(event.Kind), Message: mask(event.Message), Quote: mask(event.Quote)})
		}
	}
	return events
}
