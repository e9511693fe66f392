package traffic

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/assets"
	"sluice/internal/gateway/browser"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/header"
)

const (
	// filesOutlast is how long a version's files are served after its last instance has gone.
	filesOutlast = 24 * time.Hour
	// The canary's pages are searched for the files that it lacks: this much of one, and this often at most.
	searchBytes = 1 << 20
	searchEvery = 100 * time.Millisecond
)

// fileSources maps the versions whose files may be served to when they left, which is zero while they are here.
type fileSources map[string]time.Time

func (f fileSources) allows(version string) bool {
	left, known := f[version]
	return known && (left.IsZero() || time.Since(left) < filesOutlast)
}

// sourcesOfFiles works out a new view's from the last one's, and forgets the files of the rest.
func (s *Service) sourcesOfFiles(v *View, release api.Guard) fileSources {
	var before fileSources
	if last := s.View(); last != nil {
		before = last.files
	}
	now := fileSources{}
	for version, left := range before {
		if left.IsZero() {
			left = time.Now()
		}
		now[version] = left
	}
	for _, t := range v.Targets {
		now[t.Status.Version] = time.Time{}
	}
	// A version may have been stopped for what its files hold.
	maps.DeleteFunc(now, func(version string, _ time.Time) bool {
		stopped := v.State == api.Tripped && version == release.Canary
		return stopped || slices.Contains(v.Spec.Blocked, version) || !now.allows(version) || len(v.Spec.Hosts) == 0
	})
	for version := range before {
		if !now.allows(version) {
			s.router.assets.Drop(s.Name, now.allows)
			break
		}
	}
	return now
}

func (c *call) fileName() assets.Name {
	return assets.Name{Service: c.service.Name, Host: c.r.Host, Path: c.r.URL.Path}
}

// mayBorrow reports whether a response says that something is missing which another version may have.
func (c *call) mayBorrow(chosen choice, resp *http.Response) bool {
	if !c.wishes.file {
		return resp.StatusCode == http.StatusNotFound && c.needsNewRoute(chosen)
	}
	if !chosen.Randomised || !browser.Lacks(resp) || !c.exchange.Repeatable() {
		return false
	}
	// To any other client, a missing image is an ordinary 404 that the gates must see.
	return chosen.Client != 0 || browser.RoleOf(c.r.Method, c.r.Header) == browser.Part ||
		assets.IsCode(c.r.URL.Path) && browser.Hashed(c.r.URL.Path)
}

// needsNewRoute reports whether one of the canary's pages may be asking the baseline for a route that only the canary has.
func (c *call) needsNewRoute(chosen choice) bool {
	return c.wishes.role == browser.Part && chosen.Randomised && !c.target.Canary() && c.exchange.Repeatable() &&
		c.view.Watching() && c.view.Guard.MayBeNew(c.route)
}

// borrow answers with another version's copy of a file that the instance lacks, and reports whether there was one.
func (c *call) borrow(chosen choice, lack *http.Response) bool {
	c.FirstByte(false)
	lacking, gd := c.attempt, c.view.Guard
	c.attempt = attempt{}
	copied := c.askElsewhere(lacking.target) //nolint:bodyclose // relaying closes it
	lent := c.attempt
	c.attempt = lacking
	if copied == nil {
		//nolint:bodyclose // relaying closes it
		copied = c.router.assets.Find(c.fileName(), lacking.target.Status.Version, c.view.files.allows, header.First(c.r.Header, "Accept-Encoding"))
	}
	if copied == nil {
		return false
	}
	c.excused = true
	c.end(lack, nil)
	_ = lack.Body.Close()
	if c.target.Canary() && filepath.Ext(c.r.URL.Path) != ".map" {
		gd.Lacks(time.Now(), c.describeLack(chosen))
		c.uncached = true // so that a page which needs the file asks again each time, and shows that it is lost
	}
	if lent.open {
		c.attempt = lent
		c.relay(chosen, copied)
		return true
	}
	c.target, c.status = nil, copied.StatusCode
	c.prepare(copied)
	if c.cause = c.exchange.Relay(copied, c); c.cause != nil {
		panic(http.ErrAbortHandler)
	}
	return true
}

// askElsewhere returns the file from an instance of another version, with its attempt open, or nil.
func (c *call) askElsewhere(lacking *Target) *http.Response {
	other := c.acquire(func(v *View) choice { return v.chooseLender(lacking) })
	if other.target == nil {
		return nil
	}
	c.begin(other)
	resp, err := c.exchange.Send(c.target.Upstream)
	if err == nil && (!c.wishes.file || !browser.Lacks(resp)) && (resp.StatusCode/100 == 2 || resp.StatusCode == http.StatusNotModified) {
		return resp
	}
	if c.end(resp, err); resp != nil {
		_ = resp.Body.Close()
	}
	return nil
}

func (c *call) describeLack(chosen choice) guard.Lack {
	file := strings.Clone(c.r.URL.Path)
	lack := guard.Lack{Client: chosen.Client, Path: file, Text: file, Family: file, Route: c.route}
	if browser.Hashed(file) {
		lack.Text = filepath.Base(file)
	} else if c.route != nil {
		lack.Family = c.route.Name
	}
	return lack
}

// copier keeps the start of a body as it is read.
type copier struct {
	io.ReadCloser
	bytes.Buffer
	limit int
	cut   bool
}

func (c *copier) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	if c.cut = c.cut || c.Len()+n > c.limit; !c.cut {
		c.Write(p[:n])
	}
	return n, err
}

func copyBody(resp *http.Response, limit int) *copier {
	c := &copier{ReadCloser: resp.Body, limit: limit}
	resp.Body = c
	return c
}

// keepFile copies a file into the store as it is relayed, if it belongs there. It returns nil, or what to call afterwards.
func (c *call) keepFile(chosen choice, resp *http.Response) func(error) {
	if !c.wishes.file || !chosen.Randomised || resp.StatusCode != http.StatusOK {
		return nil
	}
	store, key := &c.router.assets, assets.Key{Name: c.fileName(), Version: c.target.Status.Version, Encoding: header.First(resp.Header, "Content-Encoding")}
	if store.Touch(key) || !assets.Keepable(c.r, resp, onlyCookie(c.r.Header, c.view.cookieName), time.Now()) || !store.Reserve(key) {
		return nil
	}
	headers, body := resp.Header.Clone(), copyBody(resp, assets.MaxFile)
	return func(err error) {
		store.Keep(key, headers, body.Bytes(), err == nil && !body.cut && c.service.View().files.allows(key.Version))
	}
}

// onlyCookie reports whether a request has no cookie but the named one.
func onlyCookie(h http.Header, name string) bool {
	lines := h["Cookie"]
	return len(lines) == 0 || len(lines) == 1 && strings.HasPrefix(lines[0], name+"=") && !strings.Contains(lines[0], ";")
}

// searchPage looks in one of the canary's pages for the files that it lacks. It returns nil, or what to call after the relay.
func (c *call) searchPage(resp *http.Response) func(error) {
	gd := c.view.Guard
	if !c.target.Canary() || c.wishes.file || resp.StatusCode != http.StatusOK || len(gd.Sought()) == 0 || !browser.Lacks(resp) {
		return nil
	}
	if last := c.service.searchedAt.Load(); time.Since(time.Unix(0, last)) < searchEvery || !c.service.searchedAt.CompareAndSwap(last, time.Now().UnixNano()) {
		return nil
	}
	body := copyBody(resp, searchBytes)
	return func(error) {
		page := body.Bytes()
		if unzipped, err := gzip.NewReader(bytes.NewReader(page)); err == nil {
			page, _ = io.ReadAll(io.LimitReader(unzipped, searchBytes)) // the part that could be read is worth searching
		}
		for _, lack := range gd.Sought() {
			if bytes.Contains(page, []byte(lack.Text)) {
				gd.PageUses(time.Now(), lack)
			}
		}
	}
}
