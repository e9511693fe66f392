package replay

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"sluice/internal/gate"
)

// MaxBody is how much of a body is read, after decompression. The fields of a longer one are not compared.
const MaxBody = 4 << 20

// Answer is what one instance made of a replay.
type Answer struct {
	gate.Result
	// Fails is the verdict of the gates' one definition.
	Fails bool
	// Took runs to the first byte of the body. Late is set if the replay was given up before that.
	Took time.Duration
	Late bool
	// Shape is nil unless the body is JSON within the limits.
	Shape *Shape
	// Malformed is set if it claims to be JSON, is within the limits, and is not.
	Malformed  bool
	SetsCookie bool
}

// good reports whether the answer is one that a user would have been glad of.
func (a Answer) good() bool { return !a.Fails && !a.Late && a.Status/100 == 2 }

// Read takes in a response's body. It returns an error only if that broke off.
func (a *Answer) Read(resp *http.Response, asked time.Time) error {
	a.Status, a.ContentType, a.SetsCookie = resp.StatusCode, resp.Header.Get("Content-Type"), resp.Header["Set-Cookie"] != nil
	sent := &io.LimitedReader{R: resp.Body, N: MaxBody}
	wire := &watchedReader{Reader: sent}
	body := bufio.NewReader(wire)
	_, noBody := body.Peek(1)
	a.Took, a.Empty = time.Since(asked), noBody != nil
	if IsStream(a.ContentType) {
		return wire.err
	}
	if content, known := decoded(body, resp.Header.Get("Content-Encoding")); known {
		limited := &io.LimitedReader{R: content, N: MaxBody}
		a.readContent(bufio.NewReader(limited))
		a.Malformed = a.Malformed && limited.N > 0 && sent.N > 0
	}
	_, _ = io.Copy(io.Discard, body) // wire has the error
	return wire.err
}

func (a *Answer) readContent(content *bufio.Reader) {
	if _, err := content.Peek(1); errors.Is(err, io.EOF) {
		a.Empty = true
	}
	if kind, _ := a.Kind(); strings.HasSuffix(kind.Media, "/json") || strings.HasSuffix(kind.Media, "+json") {
		shape, err := ShapeOf(content)
		if err == nil {
			a.Shape = shape
		}
		a.Malformed = err != nil && !errors.Is(err, errTooComplex)
	}
}

func decoded(body io.Reader, encoding string) (content io.Reader, known bool) {
	var err error
	switch strings.ToLower(encoding) {
	case "", "identity":
		content = body
	case "gzip":
		content, err = gzip.NewReader(body)
	case "deflate":
		content, err = zlib.NewReader(body)
	default:
		return nil, false
	}
	return content, err == nil
}

// watchedReader remembers a failure of the connection, which a decoder would report as bad content.
type watchedReader struct {
	io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

var streamSigns = strings.Fields("event-stream ndjson jsonl json-seq stream+json x-mixed-replace grpc audio/ video/")

// IsStream reports whether a media type is one that goes on for as long as the client listens.
func IsStream(contentType string) bool {
	contentType = strings.ToLower(contentType)
	return slices.ContainsFunc(streamSigns, func(sign string) bool { return strings.Contains(contentType, sign) })
}
