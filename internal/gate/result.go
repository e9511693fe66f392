package gate

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// Result is how one attempt at a request ended.
type Result struct {
	// Status is the instance's HTTP status, or 0 if it sent none.
	Status int
	// Failed marks a fault that Status does not show: a timeout, a broken stream, a gRPC server fault.
	Failed bool
	// Outcome is the app's X-Sluice-Outcome, from the header or the trailer.
	Outcome string
	// ClientGone is set when the client hung up first. That excuses Failed, but not a 5xx or an
	// outcome that the instance had already sent: leave Status 0 if the gateway made it up.
	ClientGone bool
	// ContentType is the response's header, and Empty is set if it had no body.
	ContentType string
	Empty       bool
	// Excused marks the lack of a file that the other version supplied. It counts against neither.
	Excused bool
}

// Fails is the one definition of a failed request.
func (c Config) Fails(r Result) bool {
	return r.Status >= http.StatusInternalServerError || r.Failed && !r.ClientGone || c.Failure(r.Outcome)
}

// Kind is what a response is, apart from its content.
type Kind struct {
	Status int    `json:"status"`
	Media  string `json:"media,omitempty"`
	Empty  bool   `json:"empty,omitempty"`
}

// Kind returns the kind of a response that did not fail. Those that depend on what the client has
// cached or how long it stayed have none.
func (r Result) Kind() (Kind, bool) {
	switch {
	case r.ClientGone, r.Status == 0, r.Status == http.StatusNotModified, r.Status == http.StatusPartialContent:
		return Kind{}, false
	case r.Status/100 != 2:
		return Kind{Status: r.Status}, true
	case r.Empty:
		return Kind{Status: r.Status, Empty: true}, true
	}
	media, _, _ := strings.Cut(r.ContentType, ";")
	return Kind{Status: r.Status, Media: strings.ToLower(strings.TrimSpace(media))}, true
}

// Refusal reports whether the kind is a 4xx.
func (k Kind) Refusal() bool { return k.Status >= http.StatusBadRequest }

var mediaType = regexp.MustCompile(`^[\w.+-]{1,32}/[\w.+-]{1,80}$`)

// String reads like "200 text/html" or "an empty 200".
func (k Kind) String() string {
	switch {
	case k.Empty:
		return fmt.Sprintf("an empty %d", k.Status)
	case k.Status/100 != 2:
		return fmt.Sprint(k.Status)
	case mediaType.MatchString(k.Media):
		return fmt.Sprintf("%d %s", k.Status, k.Media)
	}
	return fmt.Sprintf("%d with no media type", k.Status)
}
