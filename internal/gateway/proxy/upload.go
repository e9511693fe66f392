package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxHeldBody is the largest request body that is read before an instance is chosen. Holding
	// it costs one write instead of a goroutine, and keeps a slow client out of the instance's latency.
	maxHeldBody = 32 << 10
	// continueWait is how long a body waits for the upstream's 100 Continue.
	continueWait = time.Second
	// linger is how long an upload that the response overtook may still be read. Closing on
	// unread data resets the connection, which can destroy the response.
	linger = 500 * time.Millisecond
)

func (x *Exchange) openBody() error {
	length := x.r.ContentLength
	if length == 0 {
		return nil
	}
	if length < 0 || length > maxHeldBody || x.expectsContinue() || x.r.Trailer != nil || x.grpc {
		x.upload = &upload{r: x.r, control: x.control, stall: x.stall}
		if x.grpc {
			x.upload.stall = 0 // a stream may rightly be silent, and calls carry their own deadlines
		}
		if x.r.Trailer != nil {
			x.upload.trailer = http.Header{}
			for _, name := range trailerNames(x.r.Trailer) {
				x.upload.trailer[name] = nil
			}
		}
		_ = x.control.EnableFullDuplex() // HTTP/2 always is
		return nil
	}
	x.held = mediumBuffers.get()
	x.held.bytes = x.held.bytes[:length]
	_ = x.control.SetReadDeadline(time.Now().Add(x.stall))
	if _, err := io.ReadFull(x.r.Body, x.held.bytes); err != nil {
		x.w.Header().Set("Connection", "close")
		return fmt.Errorf("%w: reading its body: %w", ErrClient, err)
	}
	return nil
}

func (x *Exchange) expectsContinue() bool { return len(x.r.Header["Expect"]) > 0 }

// closeAfterUpload keeps the rest of an unfinished HTTP/1 body from being read as the next request.
func (x *Exchange) closeAfterUpload() {
	if x.upload != nil && x.r.ProtoMajor == 1 && !x.upload.finished.Load() {
		x.w.Header().Set("Connection", "close")
	}
}

// upload streams a client's body to the goroutine that writes it upstream, and can be cut off
// from that goroutine, which may outlive the handler.
type upload struct {
	r       *http.Request
	control http.ResponseController
	stall   time.Duration
	// trailer is filled in when the body ends.
	trailer http.Header

	started, finished, failed, stopped atomic.Bool

	reading  sync.Mutex
	deadline sync.Mutex
}

func (u *upload) Read(p []byte) (int, error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	if u.finished.Load() {
		return 0, io.EOF
	}
	if !u.allow(time.Now().Add(u.stall)) {
		return 0, http.ErrBodyReadAfterClose
	}
	u.started.Store(true)
	n, err := u.r.Body.Read(p)
	u.allow(time.Time{})
	switch {
	case errors.Is(err, io.EOF):
		u.keepTrailer()
		u.finished.Store(true)
	case err != nil:
		u.failed.Store(true)
	}
	return n, err
}

// allow sets the read deadline, unless stop has set its own.
func (u *upload) allow(until time.Time) bool {
	u.deadline.Lock()
	defer u.deadline.Unlock()
	if u.stopped.Load() {
		return false
	}
	if u.stall > 0 {
		_ = u.control.SetReadDeadline(until)
	}
	return true
}

func (u *upload) keepTrailer() {
	if u.trailer == nil && len(u.r.Trailer) > 0 {
		u.trailer = http.Header{}
	}
	for _, name := range trailerNames(u.r.Trailer) {
		if !forwarding(name) {
			u.trailer[name] = u.r.Trailer[name]
		}
	}
}

// detachable is an upload as HTTP/2's transport needs it: Close ends a Read that waits for the client. The
// transport closes the body when the upstream ends the stream or dies, and reports neither until that Read is over.
type detachable struct {
	*io.PipeReader
	// start begins the copying. Until the first Read the upload is untouched, and so can go to another upstream.
	start func()
}

func (u *upload) detachable() detachable {
	from, to := io.Pipe()
	return detachable{from, sync.OnceFunc(func() {
		go func() { to.CloseWithError(u.copyTo(to)) }()
	})}
}

func (d detachable) Read(p []byte) (int, error) {
	d.start()
	return d.PipeReader.Read(p)
}

func (u *upload) copyTo(to io.Writer) error {
	buf := smallBuffers.get()
	defer func() { buf.release() }()
	for {
		n, err := u.Read(buf.bytes)
		if n > 0 {
			if _, err := to.Write(buf.bytes[:n]); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
		buf = buf.fit(n)
	}
}

// stop returns once nothing reads the client's body, and nothing will.
func (u *upload) stop() {
	u.deadline.Lock()
	u.stopped.Store(true)
	u.deadline.Unlock()
	switch {
	case u.finished.Load():
	case u.r.ProtoMajor == 1:
		_ = u.control.Flush()
		_ = u.control.SetReadDeadline(time.Now().Add(linger))
	default:
		_ = u.r.Body.Close()
	}
	u.reading.Lock()
	defer u.reading.Unlock()
}
