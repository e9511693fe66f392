package preflight

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/outside/docker"
)

// movedPort returns the port that a new version listens on, given the old one's. It looks for the old port giving
// way to exactly one other: in the command, in PORT, in the owner's ports, and last in the image's EXPOSE.
// A wrong guess does no harm, since a canary that is not reached gets no traffic.
func movedPort(port int, old, next docker.PortHints) int {
	for _, hints := range []struct {
		before, after []int
		// binding is set for a hint that the app itself acts on.
		binding bool
	}{
		{portsIn(old.Command), portsIn(next.Command), true},
		{portsIn([]string{old.Variable}), portsIn([]string{next.Variable}), true},
		{old.Chosen, next.Chosen, false},
		{old.Exposed, next.Exposed, false},
	} {
		added := slices.DeleteFunc(slices.Clone(hints.after), func(p int) bool { return slices.Contains(hints.before, p) })
		switch stays := slices.Contains(hints.after, port); {
		case !slices.Contains(hints.before, port):
		case stays && hints.binding:
			return port
		case !stays && len(added) == 1:
			return added[0]
		}
	}
	if fresh := portsIn([]string{next.Variable}); old.Variable == "" && len(fresh) == 1 {
		return fresh[0]
	}
	return port
}

var number = regexp.MustCompile(`(?:^|[\s:=])(\d{2,5})\b`)

func portsIn(words []string) (ports []int) {
	for _, match := range number.FindAllStringSubmatch(strings.Join(words, " "), -1) {
		if port, _ := strconv.Atoi(match[1]); port < 1<<16 && !slices.Contains(ports, port) { // it is all digits
			ports = append(ports, port)
		}
	}
	return ports
}
