package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"os"
	"strconv"
	"strings"
	"time"
)

// sendHTTP1 writes the request and reads the response on the caller's goroutine. That saves the
// two goroutine switches per request that http.Transport makes.
func (u *Upstream) sendHTTP1(x *Exchange) (*http.Response, error) {
	now := time.Now()
	if c := u.idle.get(now, x.Repeatable()); c != nil {
		resp, err := c.roundTrip(x, now)
		// A connection that the server closed while it was idle says nothing about the server.
		if err == nil || c.received > 0 || !x.CanRetry(x.blame(err)) {
			return resp, err
		}
	}
	c, err := u.connect(x.r.Context())
	if err != nil {
		return nil, err
	}
	return c.roundTrip(x, time.Now())
}

func (c *conn) roundTrip(x *Exchange, now time.Time) (*http.Response, error) {
	c.begin(x.r.Context(), now)
	// A server may answer and close without reading the request, so a failed write is not the end.
	unsent := c.writeRequest(x, now)
	if errors.Is(unsent, os.ErrDeadlineExceeded) {
		c.end(false)
		return nil, ErrTimeout
	}
	var proceed chan bool
	if x.upload != nil && unsent == nil {
		if x.expectsContinue() {
			proceed = make(chan bool, 1)
		}
		c.sent = make(chan error, 1)
		go c.streamBody(x.upload, x.chunked(), proceed, c.sent)
	}
	resp, err := c.readResponse(x, proceed)
	if err != nil {
		c.end(false)
		return nil, err
	}
	c.inHeader = false
	c.body = body{conn: c, source: resp.Body, reusable: !resp.Close && unsent == nil}
	if resp.StatusCode == http.StatusSwitchingProtocols {
		c.body.source, c.body.reusable = c.reader, false
	} else if resp.Body == http.NoBody {
		c.body.markEnd()
		// A faulty server may send a body all the same, so the connection is looked at before its next use.
		c.idleSince = c.idleSince.Add(-trustedIdleTime)
	}
	resp.Body = &c.body
	return resp, nil
}

func (c *conn) readResponse(x *Exchange, proceed chan<- bool) (*http.Response, error) {
	defer offer(proceed, false)
	for {
		resp, err := http.ReadResponse(c.reader, x.r)
		switch {
		case err != nil:
			return nil, err
		case resp.StatusCode >= http.StatusOK:
			return resp, nil
		case resp.StatusCode == http.StatusSwitchingProtocols && x.upgrade != "":
			return resp, x.checkUpgrade(resp)
		case resp.StatusCode == http.StatusSwitchingProtocols || resp.StatusCode < http.StatusContinue:
			return nil, fmt.Errorf("unexpected status %d", resp.StatusCode)
		case resp.StatusCode == http.StatusContinue:
			offer(proceed, true)
		}
		x.inform(resp.StatusCode, resp.Header)
	}
}

func offer(proceed chan<- bool, answer bool) {
	select {
	case proceed <- answer:
	default:
	}
}

func (x *Exchange) chunked() bool {
	return x.upload != nil && (x.r.ContentLength < 0 || x.upload.trailer != nil)
}

// writeRequest sends the header, and a held body with it. net/http has validated every field.
func (c *conn) writeRequest(x *Exchange, now time.Time) error {
	scratch := mediumBuffers.get()
	defer scratch.release()
	out := scratch.bytes[:0]
	for _, part := range [...]string{x.r.Method, " ", x.target(), " HTTP/1.1\r\n"} {
		out = append(out, part...)
	}
	out = appendField(out, "Host", cmp.Or(x.r.Host, c.upstream.url.Host))
	for name, values := range x.r.Header {
		if name != "Content-Length" && name != "Host" {
			for _, value := range values {
				out = appendField(out, name, value)
			}
		}
	}
	for _, f := range x.added {
		out = appendField(out, f.name, f.value)
	}
	// The framing is always ours, so that it cannot disagree with the bytes that follow.
	switch {
	case x.chunked():
		out = appendField(out, "Transfer-Encoding", "chunked")
		if names := trailerNames(x.upload.trailer); len(names) > 0 {
			out = appendField(out, "Trailer", strings.Join(names, ", "))
		}
	case x.r.ContentLength > 0 || x.r.Header["Content-Length"] != nil || x.r.ProtoMajor == 2 && x.r.Method == http.MethodPost:
		out = append(strconv.AppendInt(append(out, "Content-Length: "...), x.r.ContentLength, 10), "\r\n"...)
	}
	out = append(out, "\r\n"...)
	if x.held != nil {
		out = append(out, x.held.bytes...)
	}
	if x.upload != nil {
		_ = c.stream.SetWriteDeadline(time.Time{}) // the reader times an upload
	} else {
		_ = c.stream.SetWriteDeadline(now.Add(c.upstream.timeout))
	}
	if x.upload == nil && c.upstream.tls == nil {
		return c.socket.Ask(out)
	}
	_, err := c.stream.Write(out)
	return err
}

func appendField(out []byte, name, value string) []byte {
	return append(append(append(append(out, name...), ": "...), value...), "\r\n"...)
}

// streamBody runs beside the response, because either side may need the other to make progress.
func (c *conn) streamBody(from *upload, chunked bool, proceed <-chan bool, result chan<- error) {
	if proceed != nil {
		select {
		case wanted := <-proceed:
			if !wanted {
				result <- http.ErrBodyNotAllowed
				return
			}
		case <-time.After(continueWait):
		}
	}
	err := c.copyBody(from, chunked)
	if from.failed.Load() {
		c.close() // the upstream must not take half a body for a whole one
	}
	result <- err
}

func (c *conn) copyBody(from *upload, chunked bool) error {
	var to io.Writer = c.stream
	if chunked {
		to = httputil.NewChunkedWriter(c.stream)
	}
	buf := smallBuffers.get()
	defer func() { buf.release() }()
	for {
		c.waitingSince.Store(0)
		n, readErr := from.Read(buf.bytes)
		c.startWaiting(time.Now())
		if _, err := to.Write(buf.bytes[:n]); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			break
		} else if readErr != nil {
			return readErr
		}
		buf = buf.fit(n)
	}
	if !chunked {
		return nil
	}
	out := []byte("0\r\n")
	for name, values := range from.trailer {
		for _, value := range values {
			out = appendField(out, name, value)
		}
	}
	_, err := c.stream.Write(append(out, "\r\n"...))
	return err
}
