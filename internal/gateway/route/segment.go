package route

import (
	"path"
	"strings"
	"unicode"
)

// The placeholders that stand for a segment of a path.
const (
	anyID   = "{id}"
	anySlug = "{slug}"
	anyName = "{name}"
	anyRest = "{rest...}"
)

// maxWord is the longest segment that can be part of a route's name.
const maxWord = 48

func set(words string) map[string]bool {
	all := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		all[word] = true
	}
	return all
}

// common words keep their own route even among hundreds of user names or slugs.
var common = set(`about account accounts add admin api assets auth basket billing callback cancel cart change checkout complete
	confirm create dashboard delete docs done download edit explore export favicon.ico feed graphql health healthz help history
	import index.html list login logout me media metrics new notifications oauth oauth2 orders pay preview profile refresh register
	remove reset robots.txt search settings signin signup sitemap.xml static status update upload user users v1 v2 v3 verify webhook webhooks`)

// personal words are followed by a secret or by someone's name, however few of those have been seen.
var personal = set(`activate confirm invite invites invitation invitations key keys magic reset session sessions share token tokens
	u unsubscribe users verify`)

// fileKinds gives the placeholder for a static file by its extension. All the files of one folder and kind make one route.
var fileKinds = placeholders("{file}", "js mjs css map wasm woff woff2 ttf otf eot png jpg jpeg gif svg webp avif ico")

// IsFile reports whether a path has the extension of a static file.
func IsFile(file string) bool { return fileKinds[path.Ext(file)] != "" }

// formatKinds gives the placeholder for an identifier that ends in a format, as in 42.json.
var formatKinds = placeholders(anyID, "json xml html csv pdf txt atom rss zip gz patch diff git")

func placeholders(stem, extensions string) map[string]string {
	all := map[string]string{}
	for extension := range strings.FieldsSeq(extensions) {
		all["."+extension] = stem + "." + extension
	}
	return all
}

// placeholder returns what stands for a segment whose form shows that it varies, or "" if it may be a fixed word.
func placeholder(parent, segment string) string {
	if segment == "" || common[segment] {
		return ""
	}
	extension := path.Ext(segment)
	if kind := fileKinds[extension]; kind != "" {
		return kind
	}
	if kind := formatKinds[extension]; kind != "" && identifier(strings.TrimSuffix(segment, extension)) {
		return kind
	}
	if personal[parent] || identifier(segment) {
		return anyID
	}
	return ""
}

// identifier reports whether a segment looks like a number, a date, a UUID, a hash, a token or an address.
func identifier(segment string) bool {
	if len(segment) > maxWord {
		return true
	}
	letters := false
	for _, c := range segment {
		switch {
		case unicode.IsLetter(c):
			letters = true
		case !unicode.IsDigit(c) && !separator(c):
			return true
		}
	}
	for word := range strings.FieldsFuncSeq(segment, separator) {
		if Random(word) {
			return true
		}
	}
	return !letters
}

func separator(c rune) bool { return c == '-' || c == '_' || c == '.' || c == ':' || c == '~' }

// Random reports whether a run of letters and digits looks generated, where "oauth2" and "getUserById" do not.
func Random(word string) bool {
	var digits, digitRuns, capitals, doubled, vowels, hex int
	afterDigit, afterCapital := false, false
	for _, c := range word {
		if c > unicode.MaxASCII {
			return false
		}
		digit := unicode.IsDigit(c)
		if digit {
			digits++
		}
		if digit && !afterDigit {
			digitRuns++
		}
		if unicode.IsUpper(c) {
			capitals++
		}
		if unicode.IsUpper(c) && afterCapital {
			doubled++
		}
		if strings.ContainsRune("aeiouyAEIOUY", c) {
			vowels++
		}
		if unicode.Is(unicode.ASCII_Hex_Digit, c) {
			hex++
		}
		afterDigit, afterCapital = digit, unicode.IsUpper(c)
	}
	switch length := len(word); {
	case digits >= 5, digits == 4 && length == 4:
		return true
	case length < 6:
		return false
	case hex == length:
		return digits > 0 || length >= 8
	case digitRuns >= 2, digits > 0 && capitals*3 >= length:
		return true
	case length >= 16 && (digits > 0 || doubled > 0):
		return true
	case length >= 8 && capitals*3 > length && capitals < length:
		return true
	default:
		return length > 28 || length >= 12 && vowels*5 < length
	}
}

// family returns the placeholder that a word joins when it has too many siblings, and how many that is.
func family(parent, word string) (string, int) {
	switch {
	case word == "" || common[word]:
		return "", 0
	case strings.Count(word, "-") >= 2:
		return anySlug, 12
	case plural(parent):
		return anyName, 16
	}
	return anyName, 100
}

// plural reports whether a segment seems to name a collection, whose children are mostly its members.
func plural(segment string) bool {
	return strings.HasSuffix(segment, "s") && !strings.HasSuffix(segment, "ss") && segment != "settings" && segment != "accounts"
}
