//go:build interop

package interop

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

var screenshots = flag.String("screenshots", "", "a `directory` for pictures of the pages that the tests visit")

type browser struct {
	t   *testing.T
	ctx context.Context
	// interrupted is set when Chromium drops a request, as it does whenever any container's interface comes or goes.
	interrupted *atomic.Bool
}

const networkChanged = "ERR_NETWORK_CHANGED"

// openBrowser starts a Chromium that can resolve no name, and so reaches only the test's own servers.
func openBrowser(t *testing.T, more ...chromedp.ExecAllocatorOption) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.WindowSize(1200, 900), chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx, chromedp.WithErrorf(func(string, ...any) {})) // it reports each event that it does not know
	t.Cleanup(stop)
	require.NoError(t, chromedp.Run(ctx))
	b := browser{t, ctx, new(atomic.Bool)}
	chromedp.ListenTarget(ctx, func(event any) {
		if failed, ok := event.(*network.EventLoadingFailed); ok && strings.Contains(failed.ErrorText, networkChanged) {
			b.interrupted.Store(true)
		}
	})
	return b
}

func (b browser) do(actions ...chromedp.Action) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	err := chromedp.Run(ctx, actions...)
	for err != nil && strings.Contains(err.Error(), networkChanged) {
		err = chromedp.Run(ctx, actions...)
	}
	require.NoError(b.t, err)
}

// await waits until a script's result holds some texts, and reloads a page whose loading was interrupted.
func (b browser) await(script string, texts ...string) {
	b.t.Helper()
	defer b.interrupted.Store(false)
	harness.Eventually(b.t, func() error {
		var found string
		err := chromedp.Run(b.ctx, chromedp.Evaluate(script, &found))
		whole := !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(found, text) })
		if !whole && b.interrupted.Swap(false) {
			b.t.Log("reloading after", networkChanged)
			b.do(chromedp.Reload())
		}
		return harness.Unless(whole, "the page lacks %q (%v):\n%s", texts, err, found)
	})
}

func (b browser) awaitText(texts ...string) {
	b.t.Helper()
	b.await("document.body.innerText", texts...)
}

// click presses the last visible element that matches a selector and holds some text.
func (b browser) click(selector, text string) {
	b.t.Helper()
	script := fmt.Sprintf(`(() => {
		const found = [...document.querySelectorAll(%q)].findLast((e) => e.checkVisibility() && !e.disabled && e.innerText.includes(%q));
		found?.click();
		return found ? "" : document.body.innerText;
	})()`, selector, text)
	harness.Eventually(b.t, func() error {
		var page string
		err := chromedp.Run(b.ctx, chromedp.Evaluate(script, &page))
		return cmp.Or(err, harness.Unless(page == "", "there is no %s with %q in:\n%s", selector, text, page))
	})
}

func (b browser) picture(name string) {
	if *screenshots != "" {
		var png []byte
		b.do(chromedp.FullScreenshot(&png, 100))
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o600))
	}
}

func (b browser) signIn(s *harness.Stack) {
	b.do(chromedp.Navigate(strings.TrimSpace(s.Do("login"))))
	b.awaitText("Sign out")
}

func TestChromiumAbortsAReleaseFromTheTemporalUI(t *testing.T) {
	s := harness.New(t, harness.Options{Plan: harness.LongPlan})
	s.Load(50)
	r := s.AwaitTraffic(s.Start(s.Image("v2")))
	b := openBrowser(t)
	b.do(chromedp.Navigate(r.URL))
	b.awaitText("sluice login")
	b.signIn(s)
	b.picture("overview")

	// Another port of the same host is the nearest that a foreign page can get, and is sent the cookie.
	foreign := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<body><script>fetch(%q, {method: "POST", mode: "no-cors", credentials: "include", body: "{}"}).finally(() => document.body.append("finished"))</script>`,
			s.APIURL+api.TemporalUIPath+"/api/v1/namespaces/default/workflows/"+url.PathEscape(r.WorkflowID)+"/signal/promote")
	}))
	defer foreign.Close()
	b.do(chromedp.Navigate(foreign.URL))
	b.awaitText("finished")

	b.do(chromedp.Navigate(r.URL))
	b.click("main a", "workflow")
	// The frames load last. An earlier wait that succeeded would forget that they were interrupted.
	b.await(`[...document.querySelectorAll("iframe")].map((f) => f.contentDocument?.body?.innerText).join()`, "release of app", "baking")
	b.awaitText("Current Details")
	b.picture("temporal-details")
	b.click("button", "More Actions")
	b.click("[role=menuitem]", "Send a Signal")
	b.click("dialog button:has(#signal-select)", "")
	b.awaitText("resume")
	b.picture("temporal-signals")
	b.click("dialog [role=option]", "abort")
	b.click("dialog button", "Submit")
	ended := s.AwaitOutcome(r.ID, release.RolledBack)
	assert.Contains(t, ended.Reason, "admin")
	for _, event := range ended.Events {
		assert.NotContains(t, event.Message, "promote by")
	}
}

func TestTheReleasePageUpdatesAndShowsMarkupAsText(t *testing.T) {
	const markup = `<img src=x onerror="document.title='injected'">`
	s := harness.New(t, harness.Options{Plan: harness.LongPlan})
	load := s.Load(100)
	r := s.AwaitTraffic(s.Start(s.Image("v2")))
	b := openBrowser(t)
	b.signIn(s)
	b.click("main a", "v2")
	b.awaitText("baking at 10%")
	b.picture("baking")

	// The demo app logs the path of a request that it fails, and a preview stays out of the gates.
	load.Stop()
	s.Control(s.Canaries()[0], "ERROR_RATE=1")
	header, secret, _ := strings.Cut(strings.TrimSpace(s.Do("status", r.ID, "--preview")), ": ")
	require.Equal(t, http.StatusInternalServerError, s.Get("/<b>logged</b>", header, secret).Status)
	s.Do("abort", harness.Service, "--reason", markup)
	s.AwaitOutcome(r.ID, release.RolledBack)
	saved := filepath.Join(t.TempDir(), "release.html")
	require.NoError(t, os.WriteFile(saved, []byte(s.Do("status", r.ID, "--html")), 0o600))
	for _, visit := range []chromedp.Action{chromedp.Tasks{}, chromedp.Navigate("file://" + saved)} {
		b.do(visit)
		b.awaitText("rolled-back", markup, "last log lines", "<b>logged</b>")
		var injected, plots int
		var font string
		b.do(chromedp.Evaluate(`document.querySelectorAll("main img, main b").length`, &injected),
			chromedp.Evaluate(`document.querySelectorAll("svg").length`, &plots),
			chromedp.Evaluate(`getComputedStyle(document.body).fontFamily`, &font))
		assert.Zero(t, injected)
		assert.GreaterOrEqual(t, plots, 4, "CPU and memory come later")
		assert.Contains(t, font, "system-ui", "the policy must admit the page's own style")
	}
	b.picture("aborted")
}
