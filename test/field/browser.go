package field

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"time"

	"sluice/test/field/shop"
	"sluice/test/harness"
)

const userAgent = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"

// destination is what a browser wants a response for, and how Chromium asks for it.
type destination struct{ name, mode, accept, mediaType string }

var (
	document = destination{"document", "navigate", "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp," +
		"image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7", "text/html"}
	style  = destination{"style", "no-cors", "text/css,*/*;q=0.1", "text/css"}
	script = destination{"script", "no-cors", "*/*", "javascript"}
	fetch  = destination{"empty", "cors", "*/*", "application/json"}
)

var pageParts = regexp.MustCompile(`(?s)href="(.*?)".*src="(.*?)" data-calls="(.*?)" data-chunks="(.*?)"`)

// tab is a page that has loaded.
type tab struct {
	url    string
	chunks []string
}

type browser struct {
	*users
	origin string
	jar    http.CookieJar
	cache  map[string]bool
	// The first tab stays open until the end.
	first, current tab
	// processes are those that have given it a page.
	processes map[string]bool
	signOuts  int
}

// browse has browsers view a page about once in each period, until ctx ends. They take the origins in turn.
func (u *users) browse(ctx context.Context, origins []string, browsers int, period time.Duration) {
	for i := range browsers {
		jar, _ := cookiejar.New(nil) // it never fails
		b := &browser{users: u, origin: origins[i%len(origins)], jar: jar, cache: map[string]bool{}, processes: map[string]bool{}}
		u.wg.Go(func() { b.run(ctx, period) })
	}
}

func (b *browser) run(ctx context.Context, period time.Duration) {
	for sleep(ctx, about(period/2)) {
		if rand.N(5) == 0 {
			clear(b.cache)
		}
		began, harm := time.Now(), b.view()
		if sleep(ctx, about(period/2)) && harm == nil {
			harm = b.loadChunk(b.current)
		}
		b.count(began, harm)
	}
	if b.first.url != "" {
		clear(b.cache)
		b.count(time.Now(), b.loadChunk(b.first))
	}
}

// view loads a page, its files, and the data that its script asks for.
func (b *browser) view() error {
	path := "/"
	if rand.N(3) > 0 {
		path = fmt.Sprint("/products/", rand.N(shop.Products))
	}
	page, err := b.get(path, document)
	if err != nil {
		return err
	}
	b.noteSession(page.Header)
	parts := pageParts.FindStringSubmatch(page.Body)
	if parts == nil {
		return fmt.Errorf("%s is not a page of the shop: %q", path, page)
	}
	b.current = tab{b.origin + path, strings.Fields(parts[4])}
	if err := cmp.Or(b.load(parts[1], style), b.load(parts[2], script)); err != nil {
		return err
	}
	if b.first.url == "" {
		b.first = b.current
	}
	return b.load(parts[3], fetch)
}

func (b *browser) loadChunk(t tab) error {
	b.current = t
	return b.load(t.chunks[rand.N(len(t.chunks))], script)
}

func (b *browser) load(path string, d destination) error {
	if b.cache[path] {
		return nil
	}
	reply, err := b.get(path, d)
	b.cache[path] = err == nil && strings.Contains(reply.Header.Get("Cache-Control"), "immutable")
	return err
}

func (b *browser) get(path string, d destination) (harness.Reply, error) {
	reply, err := b.send(b.jar, http.MethodGet, b.origin+path, b.header(d))
	if err == nil && (reply.Status != http.StatusOK || !strings.Contains(reply.Header.Get("Content-Type"), d.mediaType)) {
		err = fmt.Errorf("%s answered %.60q", path, reply)
	}
	return reply, err
}

func (b *browser) header(d destination) http.Header {
	h := http.Header{"User-Agent": {userAgent}, "Accept": {d.accept}, "Accept-Language": {"en-GB,en;q=0.9"}}
	site := "none"
	if b.current.url != "" {
		site = "same-origin"
		h.Set("Referer", b.current.url)
	}
	if d == document {
		h.Set("Upgrade-Insecure-Requests", "1")
	}
	// Chromium sends these only to a secure origin, which localhost is even without TLS.
	if strings.HasSuffix(b.origin, ".localhost") {
		h.Set("Sec-Fetch-Site", site)
		h.Set("Sec-Fetch-Mode", d.mode)
		h.Set("Sec-Fetch-Dest", d.name)
	}
	return h
}

func (b *browser) noteSession(page http.Header) {
	process := page.Get(shop.ProcessHeader)
	known := b.processes[process]
	b.processes[process] = true
	if page.Get(shop.SignedOutHeader) == "" {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.signOuts++
	b.experience.SignOuts++
	b.experience.MostSignOuts = max(b.experience.MostSignOuts, b.signOuts)
	if known {
		b.experience.NeedlessSignOuts++
	}
}
