// Package pages renders the release pages: read-only HTML that loads nothing from anywhere.
package pages

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"time"

	"sluice/internal/ledger"
	"sluice/internal/plain"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

var (
	//go:embed *.html
	files embed.FS
	//go:embed style.css
	style string
	//go:embed refresh.js
	script string
)

// policy admits our own style and script and nothing else, as a second line behind the escaping.
var policy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	source(style), source(script))

func source(inline string) string {
	sum := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"style":    func() template.CSS { return template.CSS(style) }, //nolint:gosec // our own file
	"script":   func() template.JS { return template.JS(script) },  //nolint:gosec // our own file
	"home":     func() string { return api.PagesPath },
	"moment":   func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04") },
	"clock":    func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
	"segment":  url.PathEscape,
	"evidence": release.EvidenceShare,
	"reading":  release.EvidenceText,
	"span":     plain.Span, "share": plain.Share, "millis": plain.Millis, "clip": plain.Clip,
}).ParseFS(files, "*.html"))

// HTML is a whole page.
type HTML []byte

// Serve writes the page with its security policy.
func (h HTML) Serve(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.WriteHeader(status)
	_, _ = w.Write(h) // fails only if the client has gone
}

// Frame is what surrounds every page.
type Frame struct {
	Now     time.Time
	Visitor string
	// Temporal is the namespace's URL in the Temporal UI, if there is one.
	Temporal string
	// Saved marks a page for a file, which neither links to sluiced nor refreshes.
	Saved bool
}

type page[Data any] struct {
	Frame
	Title string
	// Live pages refresh themselves.
	Live bool
	Data Data
}

func render[Data any](name string, p page[Data]) (HTML, error) {
	p.Live = p.Live && !p.Saved
	var out bytes.Buffer
	err := templates.ExecuteTemplate(&out, name, p)
	return out.Bytes(), err
}

// Overview lists the services, those with a running release first.
func Overview(frame Frame, services []api.Service) (HTML, error) {
	var busy, idle []api.Service
	for _, s := range services {
		if s.Release != nil && s.Release.Phase != release.Ended {
			busy = append(busy, s)
		} else {
			idle = append(idle, s)
		}
	}
	return render("overview.html", page[[]api.Service]{frame, "Services", true, slices.Concat(busy, idle)})
}

// ServiceData is a service's recent past.
type ServiceData struct {
	api.Service
	Releases []release.Release
	Blocked  []release.Block
	Audit    []ledger.AuditEntry
}

// Service shows one service.
func Service(frame Frame, data ServiceData) (HTML, error) {
	return render("service.html", page[ServiceData]{frame, data.Name, true, data})
}

// ReleaseData is all that the ledger holds on a release.
type ReleaseData struct {
	release.Release
	Events  []release.Event
	Samples []release.Sample
}

// Release shows one release.
func Release(frame Frame, data ReleaseData) (HTML, error) {
	return render("release.html", page[ReleaseData]{frame, data.Title() + ": " + data.State(), data.Phase != release.Ended, data})
}

// Error explains a refusal.
func Error(refusal *api.Error) HTML {
	html, _ := render("error.html", page[*api.Error]{Title: http.StatusText(refusal.Status), Data: refusal}) // it only prints two fields
	return html
}
