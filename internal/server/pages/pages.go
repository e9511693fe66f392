// Package pages renders the release pages: HTML that loads nothing from anywhere, and whose actions are plain forms.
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
	"strings"
	"time"

	gateway "sluice/internal/gateway/api"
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
var policy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; img-src data:; connect-src 'self'; "+
	"base-uri 'none'; form-action 'self'; frame-ancestors 'none'", source(style), source(script))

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
	"login":    func() string { return LoginPath },
	"logout":   func() string { return LogoutPath },
	"service":  ServicePath,
	"release":  api.ReleasePage,
	"unblock":  unblockChoice,
	"tail":     tail,
	"segment":  url.PathEscape,
	"evidence": release.EvidenceShare,
	"verdict":  release.Reading,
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
	// Operator is set if the visitor may act.
	Operator bool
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

// OverviewData lists the services, and apart from them the releases that are running.
type OverviewData struct {
	Running  []ReleaseData
	Services []api.Service
}

// Overview shows the running releases first, and among them those that wait for an operator.
func Overview(frame Frame, services []api.Service) (HTML, error) {
	var waiting, busy []ReleaseData
	for _, s := range services {
		switch {
		case s.Release == nil || s.Release.Phase == release.Ended:
		case s.Release.NextMove() != "":
			waiting = append(waiting, ReleaseData{Release: *s.Release})
		default:
			busy = append(busy, ReleaseData{Release: *s.Release})
		}
	}
	return render("overview.html", page[OverviewData]{frame, "Services", true, OverviewData{slices.Concat(waiting, busy), services}})
}

// ServiceData is a service's recent past.
type ServiceData struct {
	api.Service
	Releases []release.Release
	Standing Standing
	Audit    []ledger.AuditEntry
}

// Service shows one service.
func Service(frame Frame, data ServiceData) (HTML, error) {
	return render("service.html", page[ServiceData]{frame, data.Name, true, data})
}

// ReleaseData is all that is known about a release.
type ReleaseData struct {
	release.Release
	Events   []release.Event
	Samples  []release.Sample
	Standing Standing
	// Routes is empty once a later release has taken the gateways' counts over.
	Routes []gateway.Route
	// LogProblem says why a running canary's log could not be read.
	LogProblem string
}

// Release shows one release.
func Release(frame Frame, data ReleaseData) (HTML, error) {
	return render("release.html", page[ReleaseData]{frame, data.Title() + ": " + data.State(), data.Phase != release.Ended, data})
}

type refusal struct {
	*api.Error
	// Next is where signing in leads.
	Next string
}

// Error explains a refusal. To a visitor who is not signed in, it offers a form that leads on to next.
func Error(refused *api.Error, next string) HTML {
	title := http.StatusText(refused.Status)
	if refused.Status == http.StatusUnauthorized {
		title = "Sign in"
	}
	html, _ := render("error.html", page[refusal]{Title: title, Data: refusal{refused, next}}) // it only prints strings
	return html
}

// tail returns the last n lines of a text.
func tail(n int, text string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
