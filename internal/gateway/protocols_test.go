package gateway_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/config"
	"sluice/internal/gateway/api"
	"sluice/internal/timespan"
)

// path is one pairing of the client's protocol with the instance's.
type path struct {
	name             string
	clientH2, secure bool
	protocol         string
}

var paths = []path{
	{"h1 to h1", false, false, "http1"}, {"h2 to h1", true, false, "http1"}, {"h1 to h2c", false, false, "http2"},
	{"h2 to h2c", true, false, "http2"}, {"h1 to h1 over TLS", false, true, "http1"}, {"h2 to h2 over TLS", true, true, "http2"},
}

// overEveryPath runs a test on each pairing. Its serve starts shop's one instance.
func overEveryPath(t *testing.T, spec api.Service, test func(r *rig, serve func(http.HandlerFunc))) {
	t.Helper()
	t.Parallel()
	for _, p := range paths {
		t.Run(p.name, func(t *testing.T) {
			spec := spec
			spec.Protocol, spec.HealthPath = p.protocol, "/healthz"
			r := newRig(t, spec)
			r.client = newClient(t, p.clientH2)
			test(r, func(handler http.HandlerFunc) {
				a := newApp(t, "a", func(w http.ResponseWriter, req *http.Request) {
					assert.Equal(t, p.protocol, "http"+strconv.Itoa(req.ProtoMajor))
					handler(w, req)
				})
				if p.secure {
					r.startTrusted(a, p.protocol == "http2")
				} else {
					a.Start()
				}
				r.register("a", api.Instance{Version: "v1", URL: a.URL})
			})
		})
	}
}

func (r *rig) startTrusted(a *app, http2 bool) {
	a.EnableHTTP2 = http2
	a.StartTLS()
	r.cfg.Gateway.UpstreamCAFile = filepath.Join(r.cfg.DataDir, "ca.pem")
	r.ok(os.WriteFile(r.cfg.Gateway.UpstreamCAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Certificate().Raw}), 0o600))
	r.ok(r.gateway.Reload(r.cfg))
}

// script is an exchange in full. The app finds it in a header.
type script struct {
	Method, Target                   string
	Header, Trailer                  http.Header
	Size                             int
	Chunked                          bool
	Status, ReplySize                int
	ReplyHeader, ReplyTrailer, Hints http.Header
	Announce, Streamed               bool
}

// seen is what the two ends saw of an exchange.
type seen struct {
	Method, Target, Host, Body string
	Header, Trailer, Hints     http.Header
	Reply                      answer
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func someOf(r *rand.Rand, all http.Header) http.Header {
	some := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if r.IntN(3) == 0 {
			some[name] = all[name]
		}
	}
	return some
}

func randomScript(r *rand.Rand) script {
	sizes := []int{0, 0, 1, 4096, 4097, 32 << 10, 32<<10 + 1, 300_000}
	s := script{
		Method: pick(r, "GET", "GET", "HEAD", "POST", "POST", "PUT", "DELETE", "OPTIONS", "PROPFIND"),
		Target: pick(r, "/", "/a%2Fb/%7euser", "//twice//", "/a/../b/./", "/caf%C3%A9;v=1", "/x|y^{z}") + pick(r, "", "?", "?a=1;b=2&a=%zz", "?q=a+b%20c&&"),
		Header: someOf(r, http.Header{
			"Accept-Encoding": {"gzip"}, "Authorization": {"Basic dXNlcg=="}, "Cookie": {"a=1; b=2"}, "X-Twice": {"two", "one"}, "X-Empty": {""},
			"X_underscore": {"1"}, "X-Text": {"naïve \"quoted\"\ttab"}, "Range": {"bytes=0-"}, "X-Long": {strings.Repeat("x", 9000)}, "User-Agent": {""},
		}),
		Status: pick(r, 200, 200, 201, 204, 302, 304, 404, 418, 500, 799), ReplySize: pick(r, sizes...),
		ReplyHeader: someOf(r, http.Header{
			"Content-Type": {"text/html"}, "Content-Encoding": {"gzip"}, "Set-Cookie": {"a=1", "b=2; Path=/"}, "Location": {"/next"},
			"Vary": {"A", "B"}, "X-Empty": {""}, "X-Long": {strings.Repeat("y", 9000)},
		}),
		Hints:    someOf(r, http.Header{"Link": {"</a.css>; rel=preload"}}),
		Announce: r.IntN(2) == 0, Streamed: r.IntN(2) == 0,
	}
	if s.Method != http.MethodHead && s.Method != http.MethodOptions && (s.Method != http.MethodGet || r.IntN(4) == 0) {
		s.Size = pick(r, sizes...)
		s.Chunked = s.Size > 0 && r.IntN(2) == 0
	}
	if s.Chunked {
		s.Trailer = someOf(r, http.Header{"X-Checksum": {"abc"}})
	}
	if s.Streamed && s.Method != http.MethodHead && s.Status != 204 && s.Status != 304 {
		s.ReplyTrailer = someOf(r, http.Header{"X-Checksum": {"def"}, "X-Timing": {"1", "2"}})
	}
	return s
}

func digest(data []byte) string { return fmt.Sprintf("%d bytes, %x", len(data), sha256.Sum256(data)) }

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// actor plays the app's part of a script, and reports what it was sent.
func actor(received chan<- seen) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var s script
		_ = json.Unmarshal([]byte(r.Header.Get("Script")), &s)
		body, _ := io.ReadAll(r.Body)
		received <- seen{Method: r.Method, Target: r.RequestURI, Host: r.Host, Body: digest(body), Header: r.Header.Clone(), Trailer: r.Trailer.Clone()}
		h := w.Header()
		if len(s.Hints) > 0 {
			maps.Copy(h, s.Hints)
			w.WriteHeader(http.StatusEarlyHints)
			clear(h)
		}
		h["Content-Type"], h["Date"] = nil, []string{"Mon, 02 Jan 2006 15:04:05 GMT"}
		maps.Copy(h, s.ReplyHeader)
		for name := range s.ReplyTrailer {
			if s.Announce {
				h.Add("Trailer", name)
			}
		}
		// Go's HTTP/2 client cannot take a length where there is no body, but the gateway has to.
		bodiless := s.Status == http.StatusNoContent || s.Status == http.StatusNotModified
		if !s.Streamed && (!bodiless || r.Header[variantHeader] != nil) {
			h.Set("Content-Length", strconv.Itoa(s.ReplySize))
		}
		w.WriteHeader(s.Status)
		if s.Streamed {
			_ = http.NewResponseController(w).Flush()
		}
		_, _ = w.Write(noise(s.ReplySize))
		for name, values := range s.ReplyTrailer {
			h[http.TrailerPrefix+name] = values
		}
	}
}

func (s script) play(t *testing.T, client *http.Client, url string, received <-chan seen) seen {
	t.Helper()
	encoded, err := json.Marshal(s)
	require.NoError(t, err)
	req := newRequest(t, s.Method, url, bytes.NewReader(noise(s.Size)), "Host", "shop.example.com:8443", "Script", string(encoded))
	req.URL.Opaque, req.URL.RawQuery, req.URL.ForceQuery = strings.Cut(s.Target, "?")
	if strings.HasPrefix(s.Target, "//") {
		req.URL.Path, req.URL.Opaque = req.URL.Opaque, ""
	}
	maps.Copy(req.Header, s.Header)
	if s.Chunked {
		req.ContentLength, req.Trailer = -1, s.Trailer
	}
	var hints http.Header
	reply, err := fetch(client, req.WithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(_ int, h textproto.MIMEHeader) error { hints = http.Header(h); return nil },
	})))
	require.NoError(t, err)
	require.Len(t, received, 1)
	got := <-received
	got.Hints, got.Reply = hints, reply
	got.Reply.body = digest([]byte(reply.body))
	// How a body is framed belongs to each hop.
	if s.Size == 0 {
		got.Header.Del("Content-Length")
	}
	if s.Streamed || s.Status == http.StatusNoContent || s.Status == http.StatusNotModified {
		reply.header.Del("Content-Length")
	}
	if s.Status == http.StatusNotModified {
		reply.header.Del("Content-Type") // which net/http's HTTP/1 server leaves out
	}
	return got
}

func TestAProxiedExchangeEqualsADirectOne(t *testing.T) {
	overEveryPath(t, api.Service{}, func(r *rig, start func(http.HandlerFunc)) {
		received := make(chan seen, 2)
		start(actor(received))
		direct := serve(actor(received))
		defer direct.Close()
		random := rand.New(rand.NewPCG(3, 4))
		for range 120 {
			s := randomScript(random)
			want, got := s.play(r.T, r.client, direct.URL, received), s.play(r.T, r.client, r.url, received)
			maps.Copy(want.Header, http.Header{
				"X-Forwarded-For": {"127.0.0.1"}, "X-Forwarded-Host": {"shop.example.com:8443"}, "X-Forwarded-Proto": {"http"}, variantHeader: {"baseline"},
				"Cdn-Loop": got.Header["Cdn-Loop"],
			})
			want.Reply.header.Set("Server", "stellaops/shop/v1")
			require.Equal(r, want, got)
		}
	})
}

func TestEachPieceOfAStreamArrivesBeforeTheNextIsWritten(t *testing.T) {
	overEveryPath(t, api.Service{}, func(r *rig, serve func(http.HandlerFunc)) {
		next := make(chan string)
		serve(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Content-Type", req.Header.Get("Accept"))
			w.Header()["Content-Length"] = req.Header["Length"]
			for range 2 {
				_ = http.NewResponseController(w).Flush()
				_, _ = io.WriteString(w, <-next)
			}
		})
		for _, headers := range [][]string{
			{"Accept", "text/event-stream"}, {"Accept", "text/event-stream; charset=utf-8"}, {"Accept", "text/html"}, {"Accept", "text/html", "Length", "6"},
		} {
			resp, err := r.client.Do(newRequest(r.T, http.MethodGet, r.url, nil, headers...))
			r.ok(err)
			for _, piece := range []string{"one", "two"} {
				next <- piece
				got := make([]byte, 3)
				_, err := io.ReadFull(resp.Body, got)
				r.ok(err)
				assert.Equal(r, piece, string(got))
			}
			r.ok(resp.Body.Close())
		}
	})
}

func TestBothDirectionsStreamAtOnceForLongerThanTheResponseTimeout(t *testing.T) {
	const timeout = 500 * time.Millisecond
	overEveryPath(t, api.Service{ResponseTimeout: timespan.Duration(timeout)}, func(r *rig, serve func(http.HandlerFunc)) {
		serve(func(w http.ResponseWriter, req *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			for lines := bufio.NewScanner(req.Body); lines.Scan(); _ = control.Flush() {
				_, _ = fmt.Fprintln(w, strings.ToUpper(lines.Text()))
			}
		})
		upload, feed := io.Pipe()
		go func() {
			_, _ = io.WriteString(feed, "sl")
			time.Sleep(timeout + timeout/5)
			_, _ = io.WriteString(feed, "ow\n")
		}()
		resp, err := r.client.Do(newRequest(r.T, http.MethodPost, r.url, upload))
		r.ok(err)
		defer resp.Body.Close()
		replies := bufio.NewReader(resp.Body)
		line, _ := replies.ReadString('\n')
		assert.Equal(r, "SLOW\n", line)
		_, _ = io.WriteString(feed, "more\n")
		r.ok(feed.Close())
		rest, err := io.ReadAll(replies)
		r.ok(err)
		assert.Equal(r, "MORE\n", string(rest))
	})
}

func TestABrokenResponseIsBrokenForTheClientAndCountsAsAnError(t *testing.T) {
	overEveryPath(t, api.Service{}, func(r *rig, serve func(http.HandlerFunc)) {
		started := make(chan struct{})
		serve(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "half")
			_ = http.NewResponseController(w).Flush()
			<-started
			panic(http.ErrAbortHandler)
		})
		resp, err := r.client.Do(newRequest(r.T, http.MethodGet, r.url, nil))
		r.ok(err)
		defer resp.Body.Close()
		close(started)
		_, err = io.ReadAll(resp.Body)
		require.Error(r, err)
		assert.Equal(r, []string{"1"}, r.errors())
	})
}

func TestAClientThatLeavesCancelsTheRequestAndIsNoError(t *testing.T) {
	overEveryPath(t, api.Service{}, func(r *rig, serve func(http.HandlerFunc)) {
		leave, outcome := make(chan context.CancelFunc, 1), make(chan error, 1)
		serve(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/stream" {
				_ = http.NewResponseController(w).Flush()
			}
			(<-leave)()
			_, err := io.Copy(io.Discard, req.Body)
			<-req.Context().Done()
			outcome <- err
		})
		for _, target := range []string{"/wait", "/stream", "/upload"} {
			ctx, cancel := context.WithCancel(r.ctx)
			leave <- cancel
			req := newRequest(r.T, http.MethodPost, r.url+target, nil).WithContext(ctx)
			if target == "/upload" {
				body, feed := io.Pipe()
				context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })
				req.Body = io.NopCloser(io.MultiReader(strings.NewReader("start"), body))
			}
			_, err := fetch(r.client, req)
			require.Error(r, err)
			assert.Equal(r, target == "/upload", <-outcome != nil, "half an upload must not look whole")
		}
		assert.Equal(r, []string{"0"}, r.errors())
	})
}

func TestAnInstanceThatNeverAnswersTimesOut(t *testing.T) {
	overEveryPath(t, api.Service{ResponseTimeout: timespan.Duration(60 * time.Millisecond)}, func(r *rig, serve func(http.HandlerFunc)) {
		serve(func(_ http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			<-req.Context().Done()
		})
		assert.Equal(r, http.StatusGatewayTimeout, r.get().status)
		assert.Equal(r, http.StatusGatewayTimeout, r.send(http.MethodPost, r.url, string(noise(100_000))).status)
		assert.Equal(r, []string{"2"}, r.errors())
	})
}

func TestAnInstanceCanRefuseAnUploadEarly(t *testing.T) {
	overEveryPath(t, api.Service{}, func(r *rig, serve func(http.HandlerFunc)) {
		serve(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/full" {
				w.WriteHeader(http.StatusRequestEntityTooLarge)
				return
			}
			n, _ := io.Copy(io.Discard, req.Body)
			_, _ = fmt.Fprint(w, n)
		})
		body := string(noise(8 << 20))
		for _, headers := range [][]string{nil, {"Expect", "100-continue"}} {
			assert.Equal(r, http.StatusRequestEntityTooLarge, r.send(http.MethodPut, r.url+"/full", body, headers...).status)
			assert.Equal(r, strconv.Itoa(len(body)), r.send(http.MethodPut, r.url, body, headers...).body)
		}
		assert.Equal(r, []string{"0"}, r.errors())
	})
}

func TestPrivateAndHopByHopHeadersStopAtTheGateway(t *testing.T) {
	overEveryPath(t, api.Service{}, func(r *rig, serve func(http.HandlerFunc)) {
		received := make(chan http.Header, 1)
		serve(func(w http.ResponseWriter, req *http.Request) {
			received <- req.Header.Clone()
			w.Header().Set("Trailer", outcomeHeader)
			w.Header().Set("X-Sluice-Debug", "1")
			w.Header().Set("Proxy-Authenticate", "Basic")
			_, _ = io.WriteString(w, "text")
			w.Header().Set(outcomeHeader, "render_error")
		})
		a := r.get(variantHeader, "canary", "X_Sluice_Variant", "canary", previewHeader, "guess", "Proxy-Authorization", "Basic eA==", "User-Agent", "",
			"X-Forwarded-For", "192.0.2.1", "X_Forwarded_For", "192.0.2.1", "Forwarded", "for=192.0.2.1", "X-Real-IP", "192.0.2.1", "X-Forwarded-Port", "1", "Host", "shop")
		got := <-received
		assert.Regexp(r, `^sluice-\w+; request=\w+$`, got.Get("Cdn-Loop"))
		got.Del("Cdn-Loop")
		assert.Equal(r, http.Header{
			variantHeader: {"baseline"}, "X-Forwarded-For": {"127.0.0.1"}, "X-Forwarded-Host": {"shop"}, "X-Forwarded-Proto": {"http"},
		}, got)
		assert.NotRegexp(r, "Sluice|Proxy", fmt.Sprint(a.header, a.trailer))
		assert.Equal(r, []string{"1"}, r.errors())
		assert.Equal(r, []string{"1"}, r.series("sluice_outcomes_total", `outcome="render_error"`))
	})
}

func TestATrustedProxysForwardingHeadersAreKept(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{}, func(c *config.Config) {
		c.Gateway.TrustedProxies, c.Gateway.ServerHeader = []string{"127.0.0.0/8"}, false
	})
	r.add("a", "v1", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Server", "app")
		_, _ = fmt.Fprint(w, req.Header["X-Forwarded-For"], req.Header["X-Forwarded-Proto"], req.Header[variantHeader], req.Header["X-Hop"])
	})
	a := r.get("X-Forwarded-For", "192.0.2.1", "X-Forwarded-Proto", "https", variantHeader, "canary", "Connection", "X-Hop, X-Sluice-Variant", "X-Hop", "1")
	assert.Equal(t, "[192.0.2.1, 127.0.0.1] [https] [baseline] []", a.body)
	assert.Equal(t, "app", a.header.Get("Server"))
}
