package gateway

import "net/http"

// shed turns away a request for which the gateway has no room, and frees its connection.
func (g *Gateway) shed(w http.ResponseWriter) {
	g.overloaded.Add(1)
	w.Header().Set("Retry-After", "1")
	w.Header().Set("Connection", "close")
	http.Error(w, "the gateway is overloaded: try again in a moment", http.StatusServiceUnavailable)
}
