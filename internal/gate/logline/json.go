package logline

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

// record holds the fields by which the common JSON loggers give a level, a message and an error. Their case does not matter.
type record struct {
	Level, Severity, LevelName, Lvl, LogLevel field
	MonologLevel                              field `json:"level_name"`
	ElasticLevel                              field `json:"log.level"`
	SerilogLevel                              field `json:"@l"`

	Msg, Message, Event field
	SerilogMessage      field `json:"@mt"`

	Err, Error, Exception, Stack, Stacktrace, Traceback field
	PythonTrace                                         field `json:"exc_info"`
	LogstashTrace                                       field `json:"stack_trace"`
	ElasticTrace                                        field `json:"error.stack_trace"`
	SerilogTrace                                        field `json:"@x"`
}

// field is a string, a number, or the stack or message of an object that describes an error.
type field string

// UnmarshalJSON leaves a value of any other shape empty, since the rest of the record may still be of use.
func (f *field) UnmarshalJSON(data []byte) error {
	var text string
	var object struct{ Stack, Message string }
	switch {
	case json.Unmarshal(data, &text) == nil:
		*f = field(text)
	case json.Unmarshal(data, &object) == nil:
		*f = field(cmp.Or(object.Stack, object.Message))
	case data[0] >= '0' && data[0] <= '9':
		*f = field(data)
	}
	return nil
}

// pinoError is the lowest of the numeric levels of pino and Bunyan that is an error.
const pinoError = 50

func parseJSON(line string) (e entry, ok bool) {
	var r record
	if line[0] != '{' || json.Unmarshal([]byte(line), &r) != nil {
		return e, false
	}
	named := cmp.Or(r.MonologLevel, r.LevelName, r.Level, r.Severity, r.Lvl, r.LogLevel, r.ElasticLevel, r.SerilogLevel)
	e.level = strings.ToLower(string(named))
	if number, err := strconv.Atoi(e.level); err == nil && number >= pinoError {
		e.level = "error"
	}
	message := string(cmp.Or(r.Msg, r.Message, r.Event, r.SerilogMessage))
	cause := string(cmp.Or(r.Err, r.Error, r.Exception))
	trace := string(cmp.Or(r.Stack, r.Stacktrace, r.Traceback, r.PythonTrace, r.LogstashTrace, r.ElasticTrace, r.SerilogTrace))

	e.head = firstLine(message)
	if cause != "" && !strings.Contains(cause, "\n") {
		e.head = strings.TrimPrefix(e.head+": "+firstLine(cause), ": ")
	}
	for _, text := range []string{message, cause, trace} {
		if !strings.Contains(text, "\n") {
			continue
		}
		// The indent keeps a line of the text from being taken for JSON in turn.
		for _, inner := range Errors(strings.Split(strings.ReplaceAll("\n"+text, "\n{", "\n {"), "\n")) {
			e.traced = true
			e.kind, e.text, e.line = inner.Kind, inner.Message, inner.Quote
		}
	}
	e.head = cmp.Or(e.head, e.line, firstLine(line))
	return e, true
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text[:min(len(text), longestLine)], "\n")
	return line
}
