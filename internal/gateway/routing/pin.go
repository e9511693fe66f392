package routing

import (
	"net/http"
	"strings"
)

const (
	digits      = "0123456789"
	mediaPrefix = "application/vnd.stellaops."
)

// Pin returns the version that a request asks for, or "" if it asks for none.
func Pin(h http.Header) string {
	if values := h["X-Api-Version"]; len(values) > 0 && values[0] != "" {
		return values[0]
	}
	for _, accept := range h["Accept"] {
		for media := range strings.SplitSeq(accept, ",") {
			if pin := mediaPin(strings.TrimSpace(media)); pin != "" {
				return pin
			}
		}
	}
	return ""
}

func mediaPin(media string) string {
	if len(media) < len(mediaPrefix) || !strings.EqualFold(media[:len(mediaPrefix)], mediaPrefix) {
		return ""
	}
	rest, _, _ := strings.Cut(media[len(mediaPrefix):], ";")
	pin, suffix, _ := strings.Cut(rest, "+")
	if !isMajor(pin) || !strings.EqualFold(strings.TrimSpace(suffix), "json") {
		return ""
	}
	return pin
}

func isMajor(pin string) bool {
	return len(pin) > 1 && pin[0] == 'v' && strings.Trim(pin[1:], digits) == ""
}

// majorPin returns the "v<N>" that matches a version, or "" if it has no major number. A commit
// hash that happens to begin with a digit has none.
func majorPin(version string) string {
	number := strings.TrimPrefix(version, "v")
	if end := strings.IndexAny(number, ".-+_"); end >= 0 {
		number = number[:end]
	}
	if pin := "v" + number; isMajor(pin) {
		return pin
	}
	return ""
}

// Matches reports whether a pin names the version, in full or by its major number.
func Matches(pin, version string) bool {
	return pin != "" && (pin == version || pin == majorPin(version))
}
