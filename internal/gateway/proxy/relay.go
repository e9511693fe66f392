package proxy

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"
)

// Observer is told how a response progresses.
type Observer interface {
	// FirstByte is called once: at the first byte of the body, or at its end if it has none.
	FirstByte(empty bool)
}

// inform passes on a 1xx response.
func (x *Exchange) inform(status int, header http.Header) {
	// net/http says 100 Continue itself when the body is first read, and neither HTTP/1.0 nor a probe takes a 1xx.
	if status == http.StatusContinue || !x.r.ProtoAtLeast(1, 1) {
		return
	}
	h := x.w.Header()
	final := maps.Clone(h)
	clear(h)
	copyEndToEnd(h, header, "")
	x.w.WriteHeader(status)
	clear(h)
	maps.Copy(h, final)
}

// Relay streams the response to the client and closes it. Afterwards resp still holds the private
// headers and trailers. After an error the caller must panic with http.ErrAbortHandler, so that
// the client cannot take part of a response for all of it.
func (x *Exchange) Relay(resp *http.Response, observer Observer) error {
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusSwitchingProtocols {
		observer.FirstByte(false)
		return x.tunnel(resp)
	}

	h := x.w.Header()
	copyEndToEnd(h, resp.Header, "")
	if _, ok := h["Content-Type"]; !ok {
		h["Content-Type"] = nil // or net/http guesses one
	}
	if bodiless(resp.StatusCode) {
		delete(h, "Content-Length") // or some HTTP/2 clients wait for that much
	}
	if names := trailerNames(resp.Trailer); len(names) > 0 {
		h["Trailer"] = names
	}
	x.closeAfterUpload()
	x.w.WriteHeader(resp.StatusCode)
	if bodyLags(resp) {
		if err := x.write(nil, true); err != nil {
			return err
		}
	}
	if err := x.relayBody(resp, observer); err != nil {
		return err
	}

	if len(resp.Trailer) > 0 {
		for name := range resp.Trailer {
			delete(h, name) // net/http would repeat a header of the same name as a trailer
		}
		copyEndToEnd(h, resp.Trailer, http.TrailerPrefix)
	}
	return nil
}

func bodiless(status int) bool {
	return status == http.StatusNoContent || status == http.StatusNotModified
}

// bodyLags reports whether the client should get the header now, since the body may be a while.
func bodyLags(resp *http.Response) bool {
	if b, ok := resp.Body.(*body); ok {
		return !b.ended && b.conn.reader.Buffered() == 0
	}
	return resp.ContentLength != 0 && resp.Body != http.NoBody
}

func (x *Exchange) relayBody(resp *http.Response, observer Observer) error {
	buffers := smallBuffers
	if resp.ContentLength > 4<<10 {
		buffers = mediumBuffers
	}
	buf := buffers.get()
	defer func() { buf.release() }()
	for total := int64(0); ; {
		n, readErr := resp.Body.Read(buf.bytes)
		ended := errors.Is(readErr, io.EOF)
		if total == 0 && (n > 0 || ended) {
			observer.FirstByte(n == 0)
		}
		total += int64(n)
		// The last piece goes out with the end of the response, unless net/http would then choose
		// a Content-Length and leave no room for trailers.
		flush := !ended && total != resp.ContentLength || len(resp.Trailer) > 0
		if n > 0 || flush {
			if err := x.write(buf.bytes[:n], flush); err != nil {
				return err
			}
		}
		if ended {
			return nil
		} else if readErr != nil {
			return x.blame(fmt.Errorf("the response broke off: %w", readErr))
		}
		buf = buf.fit(n)
	}
}

// write leaves the deadline in place when it does not flush, since net/http has yet to.
func (x *Exchange) write(p []byte, flush bool) error {
	_ = x.control.SetWriteDeadline(time.Now().Add(x.stall))
	_, err := x.w.Write(p)
	if err == nil && flush {
		err = x.control.Flush()
		_ = x.control.SetWriteDeadline(time.Time{})
	}
	if err != nil && !errors.Is(err, http.ErrBodyNotAllowed) {
		return fmt.Errorf("%w: %w", ErrClient, err)
	}
	return nil
}
