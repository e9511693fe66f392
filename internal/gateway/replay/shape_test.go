package replay

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func answer(t *testing.T, body io.Reader, headers ...string) (a Answer) {
	t.Helper()
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(body)}
	for i := 0; i < len(headers); i += 2 {
		resp.Header.Set(headers[i], headers[i+1])
	}
	require.NoError(t, a.Read(resp, time.Now()))
	a.Took = time.Millisecond
	return a
}

func differences(old, canary Answer) string {
	var all []string
	for _, s := range symptoms(&Request{}, canary, old, true) {
		all = append(all, s.what)
	}
	return strings.Join(all, "; ")
}

func TestOnlyWhatAClientWouldMissIsADifference(t *testing.T) {
	deep := strings.Repeat(`{"a":`, 30) + "[1]" + strings.Repeat("}", 30)
	for _, c := range [][3]string{
		{`{"id":1,"at":"noon"}`, `{"at":"dusk","id":2.5e999,"new":true}`, ""},
		{`[{"a":1},{"b":2}]`, `[{"b":2},{"a":1}]`, ""},
		{`{"items":[{"a":1}]}`, `{"items":[]}`, ""},
		{`{"next":null}`, `{"next":"/2"}`, ""},
		{`{"4711":{"n":1},"ann@example.com":{"n":1}}`, `{"2026-01-02":{"n":2}}`, ""},
		{`{"by":{"a3f9c2e1":1}}`, `{"by":{}}`, ""},
		{`{"x":` + deep + `,"y":1}`, `{"x":` + deep + `}`, "lacks the field y"},
		{`{"items":[{"price":1,"name":"hat"}]}`, `{"items":[{"name":"hat"}]}`, "lacks the field items[].price"},
		{`{"user":{"name":"Ann","address2":""}}`, `{}`, "lacks the field user"},
		{`{"ann@example.com":{"größe":1}}`, `{"ann@example.com":{}}`, "lacks the field *.größe"},
		{`{"total":12}`, `{"total":"12"}`, "has the field total as a string in place of a number"},
		{`{"total":12}`, `{"total":null}`, "has the field total as null in place of a number"},
		{`{"gone":null}`, `{}`, "lacks the field gone"},
		{`[1]`, `{"results":[1]}`, "has its whole answer as an object in place of a list"},
		{`{"a":1}`, ``, "answers an empty 200 in place of 200 application/json"},
		{`{"a":1}`, `{"a":`, "answers with JSON that does not parse"},
	} {
		assert.Equal(t, c[2], differences(answer(t, strings.NewReader(c[0])), answer(t, strings.NewReader(c[1]))), c[0])
	}
}

func zipped(text string) io.Reader {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return &buffer
}

func TestCompressedAndLargeBodiesAreReadWithinTheLimit(t *testing.T) {
	old := answer(t, zipped(`{"a":1,"b":2}`), "Content-Encoding", "gzip")
	assert.Equal(t, "lacks the field b", differences(old, answer(t, strings.NewReader(`{"a":1}`))))
	assert.Contains(t, differences(old, answer(t, zipped(""), "Content-Encoding", "gzip")), "an empty 200")
	assert.Empty(t, differences(old, answer(t, strings.NewReader("?"), "Content-Encoding", "br")))

	huge := `{"a":[` + strings.Repeat("1,", MaxBody) + `1],"b":2}`
	assert.Empty(t, differences(old, answer(t, zipped(huge), "Content-Encoding", "gzip")))
	rest := strings.NewReader(huge)
	assert.Empty(t, differences(old, answer(t, rest)))
	assert.Equal(t, len(huge)-MaxBody, rest.Len())

	var wide strings.Builder
	for i := range 3 * maxFields {
		fmt.Fprintf(&wide, `"%s":1,`, strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, fmt.Sprint(i)))
	}
	assert.Empty(t, differences(old, answer(t, strings.NewReader("{"+wide.String()+`"z":1}`))))

	broken := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}
	assert.Error(t, new(Answer).Read(broken, time.Now()))
}
