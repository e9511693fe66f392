//go:build interop

package interop

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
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
}

type tab struct {
	ctx     context.Context
	version string
}

// pageState yields the versions of a page, its script and its style sheet, and who is signed in.
const pageState = `[
	document.querySelector("meta[name=version]")?.content, window.scriptVersion,
	getComputedStyle(document.documentElement).getPropertyValue("--version").trim(),
	document.querySelector("#user-tools strong")?.textContent,
].map(String)`

// signIn opens tabs on a site that a container serves on a port of its own loopback.
func signIn(t *testing.T, box *harness.Sandbox, container, port string, tabs int) *visitors {
	v := &visitors{t: t, origin: "https://" + django.Host + ":" + port, views: map[string]int{}}
	resolve := chromedp.Flag("host-resolver-rules", "MAP "+django.Host+" 127.0.0.1, MAP * ~NOTFOUND")
	b := openBrowser(t, append(inNetworkOf(t, box, container), chromedp.IgnoreCertErrors, resolve)...)
	for range tabs {
		tab := v.open(b)
		v.tabs = append(v.tabs, tab)
		v.visit(tab, "/admin/", fmt.Sprintf(`id_username.value = %q; id_password.value = %q`, django.User, django.Password))
	}
	return v
}

// inNetworkOf runs Chromium in the network namespace of a container that has bash, which needs root. In the host's,
// it would drop its connections whenever any container's interface came or went.
func inNetworkOf(t *testing.T, box *harness.Sandbox, container string) []chromedp.ExecAllocatorOption {
	program := filepath.Join(t.TempDir(), "chromium")
	// As root, Chromium would also raise its own priority, and starve the programs under test on a busy machine.
	script := fmt.Sprintf("#!/bin/sh\nexec nsenter --target %s --net setpriv --bounding-set=-sys_nice nice chromium \"$@\"\n",
		box.Inspect(container, "{{.State.Pid}}"))
	require.NoError(t, os.WriteFile(program, []byte(script), 0o700))

	// chromedp makes one connection to the debugging port, which is carried to the same port in the namespace.
	address := harness.FreeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		relay := exec.CommandContext(t.Context(), "docker", "exec", "--interactive", container,
			"bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/"+port+"; cat <&3 & cat >&3")
		relay.Stdin, relay.Stdout, relay.WaitDelay = conn, conn, time.Second
		_ = relay.Run() // it ends with the test, or chromedp reports the loss
	}()
	return []chromedp.ExecAllocatorOption{chromedp.ExecPath(program), chromedp.Flag("remote-debugging-port", port)}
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
	chromedp.ListenTarget(ctx, v.hear)
	return tab
}

func (v *visitors) hear(event any) {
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
	if fault != "" {
		v.faults = append(v.faults, fault)
	}
}

// visit loads a page and, given a script that fills in its form, submits that.
func (v *visitors) visit(tab *tab, path, fill string) {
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
	case err != nil:
		v.faults = append(v.faults, fmt.Sprint(path, ": ", err))
	case state[1] != state[0] || state[2] != state[0] || state[3] != django.User:
		v.faults = append(v.faults, fmt.Sprintf("%s has page, script, style and user %q", path, state))
	default:
		tab.version = state[0]
		v.views[tab.version]++
	}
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
				v.visit(tab, path, fill)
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
