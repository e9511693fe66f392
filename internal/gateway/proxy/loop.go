package proxy

import (
	"crypto/rand"
	"hash/maphash"
	"strconv"
	"strings"
)

const (
	// loopHeader is the one of RFC 8586. Proxies pass it on, and unlike Via it does not turn off nginx's compression.
	loopHeader = "Cdn-Loop"
	// maxPasses ends a loop that changes the request each time round, as by lengthening its path.
	maxPasses = 16
)

// Each process has a name of its own, so that two gateways in a chain are not a loop.
var (
	ownMark  = "sluice-" + strings.ToLower(rand.Text()[:8]) + "; request="
	markSeed = maphash.MakeSeed()
)

// Loops marks the request as having passed through here to a service, and reports whether it has done so before.
// An app may copy the mark onto calls of its own. Those differ in service, method, target or length, and so are no loop.
func (x *Exchange) Loops(service string) bool {
	type request struct {
		service, method, target string
		length                  int64
	}
	var space [64]byte
	hash := maphash.Comparable(markSeed, request{service, x.r.Method, x.target(), x.r.ContentLength})
	mark := string(strconv.AppendUint(append(space[:0], ownMark...), hash, 36))
	earlier := take(x.r.Header, loopHeader, "")
	if earlier == "" {
		x.Set(loopHeader, mark)
		return false
	}
	x.Set(loopHeader, earlier+", "+mark)
	return strings.Contains(earlier, mark) || strings.Count(earlier, ownMark) >= maxPasses
}
