package proxy

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"sluice/internal/gateway/header"
)

// Recording is a request without a body, as an upstream got it. Its fields are private and it has no
// text form, since it holds the client's credentials.
type Recording struct {
	// The pointer keeps them from fmt too.
	*recorded
}

type recorded struct {
	method, host, target string
	header               http.Header
	size                 int
}

// unrecorded lists the headers that would make the answer depend on what the client had cached, or on this one passage.
var unrecorded = []string{"If-None-Match", "If-Modified-Since", "If-Match", "If-Unmodified-Since", "If-Range", "Range", loopHeader}

// Record copies the request. It must be one that is Repeatable.
func (x *Exchange) Record() Recording {
	r := &recorded{method: strings.Clone(x.r.Method), host: strings.Clone(x.r.Host), target: strings.Clone(x.target())}
	r.header = x.r.Header.Clone()
	for _, f := range x.added {
		if !private(f.name) {
			r.header[f.name] = []string{f.value}
		}
	}
	for _, name := range unrecorded {
		delete(r.header, name)
	}
	// Whoever reads the answer knows gzip, and not what else a browser takes.
	if strings.Contains(header.First(r.header, "Accept-Encoding"), "gzip") {
		r.header["Accept-Encoding"] = []string{"gzip"}
	} else {
		delete(r.header, "Accept-Encoding")
	}
	const perRequest, perField = 512, 96
	r.size = perRequest + len(r.host) + len(r.target)
	for name, values := range r.header {
		for _, value := range values {
			r.size += perField + len(name) + len(value)
		}
	}
	return Recording{r}
}

// Upgrades reports whether the client asked to switch protocols.
func (x *Exchange) Upgrades() bool { return x.upgrade != "" }

// Size is about how much memory the recording takes.
func (r Recording) Size() int { return r.size }

// Same reports whether two recordings are one user's request for one thing.
func (r Recording) Same(o Recording) bool {
	return r.target == o.target && r.host == o.host && r.method == o.method &&
		header.First(r.header, "Cookie") == header.First(o.header, "Cookie") && header.First(r.header, "Authorization") == header.First(o.header, "Authorization")
}

// HasCredentials reports whether the request has a cookie or an Authorization header.
func (r Recording) HasCredentials() bool {
	return r.header["Cookie"] != nil || r.header["Authorization"] != nil
}

// Path is the request's, decoded.
func (r Recording) Path() string { return r.url().Path }

func (r Recording) url() *url.URL {
	parsed, err := url.ParseRequestURI(r.target)
	if err != nil { // net/http has parsed it before
		return &url.URL{}
	}
	return parsed
}

// Replay sends a recording with some private headers, given as names and values. The caller closes the response's body.
func (u *Upstream) Replay(ctx context.Context, r Recording, headers ...string) (*http.Response, error) {
	request := &http.Request{Method: r.method, Host: r.host, RequestURI: r.target, URL: r.url(), Header: r.header}
	x := &Exchange{r: request.WithContext(ctx)}
	for i := 0; i+1 < len(headers); i += 2 {
		x.Set(headers[i], headers[i+1])
	}
	return x.Send(u)
}

// Secrets lists every part of the query and headers that may be one.
func (r Recording) Secrets() (secrets []string) {
	_, query, _ := strings.Cut(r.target, "?")
	texts := []string{query}
	for name, values := range r.header {
		if !hasPrefix(name, "accept") && !hasPrefix(name, "sec-") && !forwarding(name) && name != "User-Agent" {
			texts = append(texts, values...)
		}
	}
	if user, password, ok := (&http.Request{Header: r.header}).BasicAuth(); ok {
		secrets = append(secrets, user, password)
	}
	for _, text := range texts {
		for _, part := range strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(` ;,&?"`, c) }) {
			_, value, _ := strings.Cut(part, "=")
			decoded, _ := url.QueryUnescape(value) // if it is malformed, the app could not decode it either
			secrets = append(secrets, strings.TrimRight(part, "="), value, decoded)
		}
	}
	return secrets
}
