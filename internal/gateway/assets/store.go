// Package assets keeps the public, unchanging files that the gateway has served, so that a tab which
// was open before a promotion can still load those of the old version. They are held in memory only.
package assets

import (
	"bytes"
	"container/list"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// MaxFile is the size of the largest file that is kept.
	MaxFile = 8 << 20
	// MaxBytes is the size of them all.
	MaxBytes = 64 << 20
	// overhead stands for a file's headers and bookkeeping, so that empty files are bounded too.
	overhead = 1 << 10
	// maxCopying bounds the files that are being copied at once.
	maxCopying = 8
)

// keptHeaders are those that describe a file and no request.
var keptHeaders = []string{
	"Content-Type", "Content-Encoding", "Cache-Control", "Etag", "Last-Modified", "Vary", "Server",
	"X-Content-Type-Options", "Cross-Origin-Resource-Policy", "Content-Security-Policy", "Access-Control-Allow-Origin",
}

// Name is where a file is asked for.
type Name struct{ Service, Host, Path string }

// Key is one version's copy of a file, in one content encoding.
type Key struct {
	Name
	Version, Encoding string
}

type file struct {
	Key
	header http.Header
	body   []byte
	use    *list.Element
}

func (f *file) size() int { return len(f.body) + len(f.Host) + len(f.Path) + overhead }

// Store holds the files that were most recently served. The zero value is empty and ready to use.
type Store struct {
	mu    sync.Mutex
	files map[Name][]*file
	// uses has the file that was served last at its front.
	uses    list.List
	bytes   int
	copying []Key
}

// Touch reports whether the store has a file, and counts that as a use of it.
func (s *Store) Touch(key Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files[key.Name] {
		if f.Key == key {
			s.uses.MoveToFront(f.use)
			return true
		}
	}
	return false
}

// Reserve reports whether the caller should copy a file. If so, it must call Keep.
func (s *Store) Reserve(key Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.copying) >= maxCopying || slices.Contains(s.copying, key) {
		return false
	}
	s.copying = append(s.copying, key)
	return true
}

// Keep ends a reservation, and stores the file if it arrived whole.
func (s *Store) Keep(key Key, header http.Header, body []byte, whole bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.copying = slices.DeleteFunc(s.copying, func(k Key) bool { return k == key })
	if !whole || slices.ContainsFunc(s.files[key.Name], func(f *file) bool { return f.Key == key }) {
		return
	}
	// The strings are cloned because they may be slices of a request's whole header.
	key.Host, key.Path, key.Encoding = strings.Clone(key.Host), strings.Clone(key.Path), strings.Clone(key.Encoding)
	f := &file{Key: key, header: http.Header{"Content-Length": {strconv.Itoa(len(body))}}, body: bytes.Clone(body)}
	for _, name := range keptHeaders {
		for _, value := range header[name] {
			f.header.Add(name, strings.Clone(value))
		}
	}
	if s.files == nil {
		s.files = map[Name][]*file{}
	}
	f.use = s.uses.PushFront(f)
	s.files[key.Name] = append(s.files[key.Name], f)
	for s.bytes += f.size(); s.bytes > MaxBytes; {
		oldest, _ := s.uses.Back().Value.(*file)
		s.remove(oldest)
	}
}

func (s *Store) remove(f *file) {
	s.uses.Remove(f.use)
	s.bytes -= f.size()
	if s.files[f.Name] = slices.DeleteFunc(s.files[f.Name], func(other *file) bool { return other == f }); len(s.files[f.Name]) == 0 {
		delete(s.files, f.Name)
	}
}

// Drop removes a service's files, except those of the versions that keep allows.
func (s *Store) Drop(service string, keep func(version string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for use := s.uses.Front(); use != nil; {
		f, _ := use.Value.(*file)
		if use = use.Next(); f.Service == service && !keep(f.Version) {
			s.remove(f)
		}
	}
}

// Find returns another version's copy of a file that one lacks, or nil. A file that the version has
// itself served was deleted on purpose, and stays so.
func (s *Store) Find(name Name, lacking string, allowed func(version string) bool, acceptEncoding string) *http.Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	copies := s.files[name]
	if slices.ContainsFunc(copies, func(f *file) bool { return f.Version == lacking }) {
		return nil
	}
	for _, f := range slices.Backward(copies) {
		if !allowed(f.Version) || !accepts(acceptEncoding, f.Encoding) {
			continue
		}
		s.uses.MoveToFront(f.use)
		return &http.Response{
			StatusCode: http.StatusOK, Header: f.header.Clone(), ContentLength: int64(len(f.body)), Body: io.NopCloser(bytes.NewReader(f.body)),
		}
	}
	return nil
}

func accepts(acceptEncoding, encoding string) bool {
	for offer := range strings.SplitSeq(acceptEncoding, ",") {
		if name, weight, _ := strings.Cut(strings.TrimSpace(offer), ";"); strings.EqualFold(name, encoding) {
			return strings.Trim(weight, " q=0.") != "" || weight == ""
		}
	}
	return encoding == ""
}
