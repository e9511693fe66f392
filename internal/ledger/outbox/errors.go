package outbox

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

// longestWait bounds what a server can ask for. GitHub's limits reset within the hour.
const longestWait = time.Hour

type rejected struct{ error }

// Rejected marks an error that no retry can cure. The event is dropped, with a warning in the
// release's timeline, so that it does not hold up the ones behind it.
func Rejected(err error) error { return rejected{err} }

type limited struct {
	error
	wait time.Duration
}

// Limited marks an error after which the sink gets no call at all for a time.
func Limited(err error, wait time.Duration) error {
	return limited{err, min(max(wait, time.Second), longestWait)}
}

// ByStatus sorts an HTTP failure by the reply that caused it.
func ByStatus(err error, reply *http.Response) error {
	switch status := reply.StatusCode; {
	case status == http.StatusTooManyRequests || reply.Header.Get("Retry-After") != "":
		return Limited(err, RetryAfter(reply.Header))
	// A bad credential fails every event alike, and they can all go once it is replaced.
	case status == http.StatusUnauthorized || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError:
		return err
	default:
		return Rejected(err)
	}
}

// RetryAfter reads how long a server wants to be left alone: a minute, if it does not say.
func RetryAfter(header http.Header) time.Duration {
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	if reset, err := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64); err == nil && header.Get("X-Ratelimit-Remaining") == "0" {
		return time.Until(time.Unix(reset, 0))
	}
	return time.Minute
}

// Retries reports whether the outbox will try again after an error.
func Retries(err error) bool {
	_, final := errors.AsType[rejected](err)
	return err != nil && !final
}
