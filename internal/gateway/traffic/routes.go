package traffic

import (
	"net/http"

	"sluice/internal/gateway/route"
)

func (c *call) routeRequest() route.Request {
	return route.Request{Method: c.r.Method, Path: c.r.URL.Path, Literal: c.exchange.GRPC()}
}

// learnRoute counts a finished request for its route, or learns one from it. Many apps redirect any
// GET to their sign-in page, so that does not show that a path exists.
func (c *call) learnRoute() {
	switch redirected := c.status/100 == 3 && c.status != http.StatusNotModified; {
	case c.route != nil:
		c.route.Count()
	case !c.succeeded, redirected && (c.r.Method == http.MethodGet || c.r.Method == http.MethodHead):
	default:
		c.service.Routes.Learn(c.began, c.routeRequest())
	}
}
