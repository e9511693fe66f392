// Package logline finds the errors in a log, whatever its format, and tells which of them are alike.
package logline

import (
	"regexp"
	"strings"
)

// Event is one error, with its traceback if it has one.
type Event struct {
	// Kind is the type of its exception, such as KeyError, or "".
	Kind string
	// Message is the exception's text or, with no exception, the line.
	Message string
	// Quote is what to show a person: the first line, and the exception.
	Quote string
}

// longestLine bounds the part of a line that patterns are tried on.
const longestLine = 2000

var (
	colour = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	// level finds a line's severity: in capitals, in brackets or before a colon, as logfmt's field, or as glog's letter.
	level = regexp.MustCompile(`(?:^|[^\w/=?&-])` +
		`(TRACE|DEBUG|DBG|INFO|INF|NOTICE|LOG|WARN|WARNING|WRN|ERR|ERROR|SEVERE|CRIT|CRITICAL|FATAL|PANIC)\b` +
		`|(?i:(?:^|[\s\[:])(trace|debug|info|notice|warn|warning|error|fail|crit|critical|alert|emerg|fatal|panic)[\]:])` +
		`|(?i:(?:^|\s)(?:level|lvl|severity)="?(\w+))|^([IWEF])\d{4} |\b(panic) serving`)
	// exception finds the type and the text of one, as Python, Java, JavaScript, .NET and PHP write them.
	exception = regexp.MustCompile(`(?:^|[\s:])(?:[\w$]+(?:[.\\]|::))*((?:[A-Z][\w$]*)?(?:Error|Exception))(?: \[\w+\])?(?::\s(.*)|$)`)
	// raised is the line that ends a Python traceback, whose exception may have any name.
	raised = regexp.MustCompile(`^(?:\w+\.)*(\w+)(?::\s(.*))?$`)
	// frame is a line of a stack trace.
	frame = regexp.MustCompile(`^\s+(at \S|File "|from \S+:\d+|/\S+\.go:\d+)|^#\d+ |^\s*\S+\.rb:\d+:in `)
	// joiner is a line that belongs to the one before it, though it is not indented.
	joiner = regexp.MustCompile(`^(Caused by:|During handling of|The above exception|(PHP )?Stack trace:|PHP +\d+\. |` +
		`goroutine \d+ \[|created by |[\w./*()\[\]-]+\(.*\)$|[})\]]$)`)
)

const pythonTraceback = "Traceback (most recent call last)"

// Errors finds the error events in consecutive lines of one stream.
func Errors(lines []string) (events []Event) {
	var open entry
	finish := func() {
		if event, ok := open.event(); ok {
			events = append(events, event)
		}
		open = entry{}
	}
	for _, line := range lines {
		line = strings.TrimRight(colour.ReplaceAllString(line, ""), " \r\n")
		if line == "" {
			continue
		}
		if record, ok := parseJSON(line); ok {
			finish()
			open = record
			finish()
			continue
		}
		line = line[:min(len(line), longestLine)]
		if !open.absorb(line) {
			finish()
			open = begin(line)
		}
	}
	finish()
	return events
}

// entry is a line of the log, and the lines that continue it.
type entry struct {
	head string
	// level is in lower case, and "" if the head has none.
	level string
	// traced is set once it has a stack frame, and raising while a Python traceback has yet to name its exception.
	traced, raising bool
	// chained is set when Python has announced that another traceback follows.
	chained bool
	// The exception, if there is one, and the line that named it.
	kind, text, line string
}

func begin(line string) entry {
	e := entry{head: line, raising: strings.Contains(line, pythonTraceback)}
	if match := level.FindStringSubmatch(line); match != nil {
		e.level = strings.ToLower(strings.Join(match[1:], ""))
	}
	if match := exception.FindStringSubmatch(line); match != nil && match[2] != "" {
		e.kind, e.text, e.line = match[1], match[2], line
	}
	return e
}

// absorb adds a line to the entry if it continues it.
func (e *entry) absorb(line string) bool {
	switch {
	case e.head == "":
		return false
	case line[0] == ' ' || line[0] == '\t' || frame.MatchString(line):
		e.traced = e.traced || frame.MatchString(line)
		if e.kind != "" || e.raising {
			return true
		}
		e.name(exception, strings.TrimSpace(line))
	case strings.HasPrefix(line, pythonTraceback):
		if e.traced && !e.chained || !e.severe() && !e.traced {
			return false
		}
		e.raising, e.chained = true, false
	case e.raising && e.traced:
		e.raising = false
		return e.name(raised, line)
	case joiner.MatchString(line):
		e.chained = strings.HasPrefix(line, "During") || strings.HasPrefix(line, "The above")
	default:
		// Java's loggers put the exception on the line after their own.
		return e.severe() && e.kind == "" && !e.traced && raised.MatchString(line) && e.name(exception, line)
	}
	return true
}

func (e *entry) name(pattern *regexp.Regexp, line string) bool {
	match := pattern.FindStringSubmatch(line)
	if match != nil {
		e.kind, e.text, e.line = match[1], match[2], line
	}
	return match != nil
}

func (e *entry) severe() bool {
	switch e.level {
	case "e", "f", "err", "error", "fail", "severe", "crit", "critical", "alert", "emerg", "emergency", "fatal", "panic", "dpanic":
		return true
	}
	return false
}

// event reports whether the entry is an error: by its level, by a stack trace, or by an exception in a line with no level.
func (e *entry) event() (Event, bool) {
	if !e.severe() && !e.traced && (e.kind == "" || e.level != "") {
		return Event{}, false
	}
	switch {
	case e.kind == "":
		return Event{Message: e.head, Quote: e.head}, true
	case strings.Contains(e.head, e.line) || strings.HasPrefix(e.head, pythonTraceback):
		return Event{Kind: e.kind, Message: e.text, Quote: e.line}, true
	}
	return Event{Kind: e.kind, Message: e.text, Quote: e.head + " … " + e.line}, true
}
