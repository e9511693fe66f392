package logline

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func errorsIn(log string) []Event { return Errors(strings.Split(log, "\n")) }

const python = `Traceback (most recent call last):
  File "/app/views.py", line 8, in basket
    return TIERS[tier]
           ~~~~~^^^^^^
KeyError: 'gold'`

func TestAnErrorIsOneEventInEveryFormat(t *testing.T) {
	for name, c := range map[string]struct{ log, kind, quote string }{
		"a level":          {"2027-01-02 10:00:00 ERROR no stock", "", "2027-01-02 10:00:00 ERROR no stock"},
		"colour and CRLF":  {"\x1b[31mERROR\x1b[0m no stock\r", "", "ERROR no stock"},
		"nginx":            {"2027/01/02 10:00:00 [error] 7#7: no stock", "", "2027/01/02 10:00:00 [error] 7#7: no stock"},
		"logfmt":           {`time=1 level=error msg="no stock"`, "", `time=1 level=error msg="no stock"`},
		"glog":             {"E0102 10:00:00.1 1 a.go:1] no stock", "", "E0102 10:00:00.1 1 a.go:1] no stock"},
		"Go's log":         {"2027/01/02 10:00:00 error: no stock", "", "2027/01/02 10:00:00 error: no stock"},
		"Python's logging": {"ERROR:shop:no price\n" + python, "KeyError", "ERROR:shop:no price … KeyError: 'gold'"},
		"a bare traceback": {python, "KeyError", "KeyError: 'gold'"},
		"a prefixed traceback": {
			"2027/01/02 10:00:00 " + python, "KeyError", "2027/01/02 10:00:00 Traceback (most recent call last): … KeyError: 'gold'",
		},
		"chained tracebacks": {
			python + "\n\nDuring handling of the above exception, another exception occurred:\n\n" + strings.Replace(python, "KeyError",
				"shop.Http404", 1),
			"Http404", "shop.Http404: 'gold'",
		},
		"Java": {
			"10:00 ERROR c.s.Basket - no price\njava.lang.IllegalStateException: closed\n\tat c.s.Basket.price(Basket.java:8)\n" +
				"Caused by: java.io.IOException: pipe\n\t... 9 more",
			"IllegalStateException", "10:00 ERROR c.s.Basket - no price … java.lang.IllegalStateException: closed",
		},
		"Node": {
			"TypeError: x is not a function\n    at price (/app/a.js:8:3) {\n  code: 1\n}", "TypeError", "TypeError: x is not a function",
		},
		"a Go panic": {
			"http: panic serving 10.0.0.1:5: nil map\ngoroutine 7 [running]:\nmain.price(0x1)\n\t/app/a.go:8 +0x1\ncreated by net/http.Serve\n\t/go/s.go:1",
			"", "http: panic serving 10.0.0.1:5: nil map",
		},
		"PHP": {
			"PHP Fatal error:  Uncaught TypeError: no price in /a.php:8\nStack trace:\n#0 /a.php(2): price()\n#1 {main}\n  thrown in /a.php on line 8",
			"TypeError", "PHP Fatal error:  Uncaught TypeError: no price in /a.php:8",
		},
		"Ruby": {"NoMethodError (undefined method):\napp/a.rb:8:in `price'\napp/b.rb:2:in `show'", "", "NoMethodError (undefined method):"},
		"slog": {`{"time":"x","level":"ERROR","msg":"no price","err":"closed","tags":[1]}`, "", "no price: closed"},
		"pino": {
			`{"level":50,"err":{"message":"x","stack":"TypeError: x\n    at price (/a.js:8:3)"},"msg":"no price"}`, "TypeError",
			"no price … TypeError: x",
		},
		"a traceback in JSON": {
			`{"levelname":"WARNING","message":"no price","exc_info":"Traceback (most recent call last):\n  File \"a.py\", line 8\nKeyError: 1"}`,
			"KeyError", "no price … KeyError: 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			const ordinary = "10:00:00 INFO GET / 200"
			events := errorsIn(strings.Join([]string{ordinary, c.log, c.log, ordinary}, "\n"))
			require.Len(t, events, 2)
			assert.Equal(t, events[0], events[1])
			assert.Equal(t, c.kind, events[0].Kind)
			assert.Equal(t, c.quote, events[0].Quote)
		})
	}
}

func TestOrdinaryLinesAreNoErrors(t *testing.T) {
	assert.Empty(t, errorsIn(`10.0.0.1 - - [02/Jan/2027:10:00:00 +0000] "GET /error?level=error&e=ERROR HTTP/1.1" 200 5
10.0.0.1 - - "GET /static/ERROR.png HTTP/1.1" 200
INFO retrying after ERROR: TimeoutError: slow
WARNING the cache is cold
level=info msg="0 errors" error=nil
{"level":"info","msg":"ERROR is only a word here","error":null}
{"level":30,"msg":"done"}
{"level":200,"level_name":"INFO","message":"done"}
{"status":200}
{not JSON
  an indented banner
finished with no error`))
}

func TestErrorsAreAlikeWhenOnlyTheirValuesDiffer(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		alike bool
	}{
		{"10:00:01 ERROR order 17 failed at /a/b", "11:12:13 ERROR order 9f3c failed at /c", true},
		{"ERROR could not bill alice", "ERROR could not bill bob", true},
		{`level=error msg="no such user" user="ann" id=1`, `level=error msg="no such user" user="joe" id=2`, true},
		{python, strings.NewReplacer("'gold'", "alice", "line 8", "line 90", "basket", "cart").Replace(python), true},
		{python, strings.Replace(python, "KeyError", "IndexError", 1), false},
		{"ERROR Internal Server Error: /a\n" + python, "ERROR Internal Server Error: /a", false},
		{"Sat Jan 2 ERROR disk full", "Sat Jan 2 ERROR queue full", false},
		{"ERROR база недоступна", "ERROR диск полон", false},
	} {
		assert.Equal(t, c.alike, errorsIn(c.a)[0].Template().Alike(errorsIn(c.b)[0].Template()), "%s\n%s", c.a, c.b)
	}
}

func TestNovelErrorsAreThoseOfOneLogAloneAndTheHintedComeFirst(t *testing.T) {
	const shared, frequent = "ERROR the stock service timed out\n", "ERROR disk full\n"
	groups := Novel(errorsIn(shared+frequent+"ERROR no currency in /invoices/7\n"+frequent+shared), errorsIn(shared), "/invoices/")
	require.Len(t, groups, 2)
	assert.Equal(t, "ERROR no currency in /invoices/7", groups[0].Quote)
	assert.Equal(t, 2, groups[1].Count)
}
