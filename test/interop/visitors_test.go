//go:build interop

package interop

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"sluice/test/django"
	"sluice/test/harness"
)

// visitors are administrators of the Django site, each with a tab, a cookie jar and a cache.
type visitors struct {
	t      *testing.T
	origin string
	tabs   []*tab

	mu sync.Mutex
	// faults are failed requests, console errors, and pages that are signed out or mix two versions.
	faults []string
	views  map[string]int
	// dropped counts the visits that Chromium cut short because a container's interface came or went.
	dropped int
}

type tab struct {
	ctx         context.Context
	version     string
	interrupted bool
}

// pageState yields the versions of a page, its script and its style sheet, and who is signed in.
const pageState = `[
	document.querySelector("meta[name=version]")?.content, window.scriptVersion,
	getComputedStyle(document.documentElement).getPropertyValue("--version").trim(),
	document.querySelector("#user-tools strong")?.textContent,
].map(String)`

func signIn(t *testing.T, origin string, tabs int) *visitors {
	v := &visitors{t: t, origin: origin, views: map[string]int{}}
	b := openBrowser(t, chromedp.IgnoreCertErrors, chromedp.Flag("host-resolver-rules", "MAP "+django.Host+" 127.0.0.1, MAP * ~NOTFOUND"))
	for range tabs {
		tab := v.open(b)
		v.tabs = append(v.tabs, tab)
		fill := fmt.Sprintf(`id_username.value = %q; id_password.value = %q`, django.User, django.Password)
		harness.Eventually(t, func() error {
			_ = chromedp.Run(tab.ctx, network.ClearBrowserCookies()) // an interrupted attempt may have signed in
			return v.visit(tab, "/admin/", fill)
		})
	}
	return v
}

// open makes a tab that shares nothing with the others.
func (v *visitors) open(b browser) *tab {
	var id target.ID
	b.do(chromedp.ActionFunc(func(ctx context.Context) error {
		ctx = cdp.WithExecutor(ctx, chromedp.FromContext(ctx).Browser)
		profile, err := target.CreateBrowserContext().Do(ctx)
		if err == nil {
			id, err = target.CreateTarget("about:blank").WithBrowserContextID(profile).WithNewWindow(true).Do(ctx)
		}
		return err
	}))
	ctx, stop := chromedp.NewContext(b.ctx, chromedp.WithTargetID(id))
	v.t.Cleanup(stop)
	require.NoError(v.t, chromedp.Run(ctx))
	tab := &tab{ctx: ctx}
	chromedp.ListenTarget(ctx, func(event any) { v.hear(tab, event) })
	return tab
}

func (v *visitors) hear(tab *tab, event any) {
	fault := ""
	switch e := event.(type) {
	case *network.EventLoadingFailed:
		if !e.Canceled { // by leaving the page
			fault = "a request failed: " + e.ErrorText
		}
	case *network.EventResponseReceived:
		if e.Response.Status >= 400 {
			fault = fmt.Sprint(e.Response.URL, " answered ", e.Response.Status)
		}
	case *log.EventEntryAdded:
		if e.Entry.Level == log.LevelError {
			fault = "the console says: " + e.Entry.Text
		}
	case *runtime.EventExceptionThrown:
		fault = e.ExceptionDetails.Error()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	tab.interrupted = tab.interrupted || strings.Contains(fault, networkChanged)
	if fault != "" && !tab.interrupted {
		v.faults = append(v.faults, fault)
	}
}

// visit loads a page and, given a script that fills in its form, submits that. It returns an error only if
// Chromium cut the visit short.
func (v *visitors) visit(tab *tab, path, fill string) error {
	ctx, cancel := context.WithTimeout(tab.ctx, harness.Patience)
	defer cancel()
	var state []string
	err := chromedp.Run(ctx, chromedp.Navigate(v.origin+path))
	if err == nil && fill != "" {
		_, err = chromedp.RunResponse(ctx, chromedp.Evaluate(fill+`; document.querySelector("#content form [type=submit]").click()`, nil))
	}
	if err == nil {
		err = chromedp.Run(ctx, chromedp.Evaluate(pageState, &state))
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case tab.interrupted || err != nil && strings.Contains(err.Error(), networkChanged):
		tab.interrupted = false
		v.dropped++
		return fmt.Errorf("the visit to %s was interrupted", path)
	case err != nil:
		v.faults = append(v.faults, fmt.Sprint(path, ": ", err))
	case state[1] != state[0] || state[2] != state[0] || state[3] != django.User:
		v.faults = append(v.faults, fmt.Sprintf("%s has page, script, style and user %q", path, state))
	default:
		tab.version = state[0]
		v.views[tab.version]++
	}
	return nil
}

// browse has every tab read lists and save forms until stop is called.
func (v *visitors) browse() (stop func()) {
	ctx, cancel := context.WithCancel(v.t.Context())
	var wg sync.WaitGroup
	for i, tab := range v.tabs {
		wg.Go(func() {
			for n := i; ctx.Err() == nil; n++ {
				path, fill := []string{"/admin/", "/admin/auth/user/", "/admin/auth/group/add/", "/admin/auth/group/"}[n%4], ""
				if strings.HasSuffix(path, "/add/") {
					fill = fmt.Sprintf("id_name.value = %q", rand.Text())
				}
				_ = v.visit(tab, path, fill) // counted as dropped
				time.Sleep(2 * time.Second)
			}
		})
	}
	stop = func() {
		cancel()
		wg.Wait()
	}
	v.t.Cleanup(stop)
	return stop
}

// awaitVersion waits until every tab has loaded a page of a version.
func (v *visitors) awaitVersion(version string) {
	for _, tab := range v.tabs {
		harness.Eventually(v.t, func() error {
			v.mu.Lock()
			defer v.mu.Unlock()
			return harness.Unless(tab.version == version, "a tab is on %s; faults: %q", tab.version, v.faults)
		})
	}
}
