//go:build interop

package interop

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/test/harness"
)

// screen is a device that someone on call may have.
type screen struct {
	name          string
	width, height int64
	scheme        string
}

func (s screen) emulate() chromedp.Tasks {
	return chromedp.Tasks{
		emulation.SetDeviceMetricsOverride(s.width, s.height, 1, s.width < 600),
		emulation.SetEmulatedMedia().WithFeatures([]*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: s.scheme}}),
	}
}

// onCall is a browser that is worked by the keyboard alone.
type onCall struct {
	browser
	screen screen
}

func (b onCall) focused() (text string) {
	b.do(chromedp.Evaluate(`document.activeElement.matches("a, button") ? document.activeElement.innerText : ""`, &text))
	return text
}

// tabTo moves the focus to the link or button with some text.
func (b onCall) tabTo(text string) {
	b.t.Helper()
	b.await(`[...document.querySelectorAll("a, button")].map((e) => e.innerText).join()`, text)
	for range 50 {
		if b.do(chromedp.KeyEvent(kb.Tab)); b.focused() == text {
			return
		}
	}
	require.Failf(b.t, "unreachable by keyboard", "Tab never came to %q", text)
}

// fill types into the field that a page focuses by itself, and submits its form.
func (b onCall) fill(field, text string) {
	b.t.Helper()
	b.await("document.activeElement.name ?? ''", field)
	b.do(chromedp.KeyEvent(text + kb.Enter))
}

func (b onCall) act(button, reason string) {
	b.t.Helper()
	b.tabTo(button)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.awaitText("Reason", "Cancel")
	b.look("confirm-" + strings.ToLower(strings.Fields(button)[0]))
	b.fill("reason", reason)
}

// look checks that nothing lies off the side of the screen, and that the first choices need no scrolling.
func (b onCall) look(name string) {
	b.t.Helper()
	var outside []string
	b.do(chromedp.Evaluate(fmt.Sprintf(`[
		...[...document.querySelectorAll("body *")].filter((e) => e.getBoundingClientRect().right > %d),
		...[...document.querySelector(".choices")?.children ?? []].filter((e) => e.getBoundingClientRect().bottom + scrollY > %d),
	].map((e) => e.outerHTML.slice(0, 100))`, b.screen.width, b.screen.height), &outside))
	assert.Empty(b.t, outside, name)
	b.picture(b.screen.name + "-" + name)
}

func TestWhoeverIsOnCallSteersReleasesFromThePages(t *testing.T) {
	for _, device := range []screen{{"desktop", 1200, 800, "light"}, {"phone", 390, 664, "dark"}} {
		t.Run(device.name, func(t *testing.T) {
			t.Parallel()
			s := harness.New(t, harness.Options{
				Plan: "{steps: [{percent: 25, bake: 1s, approval: true}], min_requests: 20, hold: 500ms}",
				Top:  fmt.Sprintf(`tokens: [{name: viewer, sha256: "%x", scopes: ["release:read"]}]`, sha256.Sum256([]byte("viewer"))),
			})
			s.Load(50)
			b := onCall{openBrowser(t), device}
			b.do(device.emulate())
			r := s.AwaitPhase(s.Start(s.Image("v2")), release.AwaitingApproval)
			b.cannotActAsViewer(r.URL)

			b.do(chromedp.Navigate(r.URL))
			b.fill("token", s.Token())
			b.awaitText("v2 has 25% of the traffic, and needs approval", "last log lines")
			b.look("approval")
			b.cannotBeMadeToActFromAnotherOrigin(r.URL, r.ID)
			b.do(chromedp.Navigate(s.APIURL))
			b.look("overview")
			b.act("Abort", "carts are empty")
			assert.Equal(t, "aborted by admin for the web page: carts are empty", s.AwaitOutcome(r.ID, release.RolledBack).Reason)
			b.awaitText("v2 was stopped. v1 is live now.")
			b.look("aborted")
			s.Serves("v1")

			b.act("Unblock v2", "they were empty before")
			b.awaitText("Audit log", "they were empty before")
			b.look("service")
			r = s.AwaitPhase(s.Start(s.Name+":v2"), release.AwaitingApproval)
			b.do(chromedp.Navigate(r.URL))
			b.keepsTheFocusWhileRefreshing("Approve")
			b.act("Approve", "looks right")
			s.AwaitOutcome(r.ID, release.Promoted)
			s.Serves("v2")

			b.act("Roll back to v1", "orders are charged twice")
			b.awaitText("rolled back to v1", "v1 is live now")
			b.look("rolled-back")
			s.Serves("v1")
			assert.Contains(t, s.Do("status", harness.Service, "--json"), `"promoted"`)
			assert.Contains(t, s.Do("history"), "rolled back to v1")
		})
	}
}

func TestAPausedReleaseShowsWhatBrokeOnAPhone(t *testing.T) {
	s := harness.New(t, harness.Options{Plan: harness.LongPlan, Gates: "{warmup: 0s, actions: {errors: pause}}"})
	s.Load(100)
	device := screen{"phone", 390, 664, "light"}
	b := onCall{openBrowser(t), device}
	b.do(device.emulate())
	b.signIn(s)
	r := s.AwaitTraffic(s.Start(s.Image("v2")))
	b.do(chromedp.Navigate(r.URL))
	b.act("Pause", "lunch")
	b.awaitText("v2 is paused", "lunch")
	b.act("Resume", "back")
	b.awaitText("is being compared with v1")

	s.Control(s.Canaries()[0], "ERROR_RATE=0.2")
	b.await(`document.querySelector("#briefing").textContent`, "paused", "What broke", "errors fired", "failing", "Abort", "Resume")
	b.await(`document.querySelector("#routes")?.innerText ?? ""`, "GET /", "POST /")
	b.awaitText("control", "Memory of one instance")
	b.look("paused")
	s.Control(s.Canaries()[0], "ERROR_RATE=0")
	b.act("Promote", "the errors were a test")
	s.AwaitOutcome(r.ID, release.Promoted)
}

// cannotActAsViewer signs in with a token that may only read, tries to abort, and signs out.
func (b onCall) cannotActAsViewer(page string) {
	b.do(chromedp.Navigate(page))
	b.look("sign-in")
	b.fill("token", "viewer")
	b.awaitText("needs approval", "may only read", "sluice approve app")
	b.look("read-only")
	b.await(`"buttons: " + document.querySelectorAll("main .button").length`, "buttons: 0")
	b.do(chromedp.Evaluate(`(() => {
		const form = Object.assign(document.body.appendChild(document.createElement("form")), {method: "post", action: location + "/abort"});
		form.submit();
	})()`, nil))
	b.awaitText("lacks the scope release:operate")
	b.do(chromedp.Navigate(page))
	b.tabTo("Sign out")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.awaitText("not signed in")
}

// cannotBeMadeToActFromAnotherOrigin uses another port of the same host, which is sent the cookie.
func (b onCall) cannotBeMadeToActFromAnotherOrigin(page, id string) {
	foreign := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<body onload="document.forms[0].submit()"><form method="post" action="%s/abort">
			<input name="reason" value="forged"><input name="seen" value="%s"></form>`, page, id)
	}))
	defer foreign.Close()
	b.do(chromedp.Navigate(foreign.URL))
	b.awaitText("cross-origin request detected")
}

func (b onCall) keepsTheFocusWhileRefreshing(button string) {
	b.tabTo(button)
	b.do(chromedp.Evaluate(`window.before = document.querySelector("#plan").innerText`, nil))
	b.await(`"changed: " + (document.querySelector("#plan").innerText != before)`, "changed: true")
	assert.Equal(b.t, button, b.focused())
}
