// Command routes sends traffic in the URL layouts of real apps through the route learner, and prints
// the routes that it finds against those that exist. It needs Debian's python3-django and python3-httpbin.
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"sluice/internal/gateway/route"
)

// Each layout has a line for each route, with the sort of value in braces. A Python file prints its lines.
//
//go:embed layouts
var layouts embed.FS

const requests = 200_000

func main() {
	verbose := flag.Bool("v", false, "list the routes that were not found exactly")
	flag.Parse()
	files, err := layouts.ReadDir("layouts")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("| Layout | Routes that exist | Found | Found exactly | Merged with another | Split | Names that hold a value |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|")
	for _, file := range files {
		routes, err := read(file.Name())
		if err != nil {
			log.Fatalf("%s: %v", file.Name(), err)
		}
		name, _, _ := strings.Cut(file.Name(), ".")
		measure(name, routes, *verbose)
	}
}

func read(name string) ([]string, error) {
	text, err := layouts.ReadFile("layouts/" + name)
	if err == nil && strings.HasSuffix(name, ".py") {
		text, err = exec.CommandContext(context.Background(), "/usr/bin/python3", "-c", string(text)).Output()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	slices.Sort(lines)
	return slices.Compact(lines), err
}

var variable = regexp.MustCompile(`\{\w+\}`)

// values draws the varying parts of paths. Users and words come from 500 each, of Zipf popularity.
type values struct {
	*rand.Rand
	popular *rand.Zipf
}

func (v values) text(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[v.IntN(len(alphabet))]
	}
	return string(text)
}

func (v values) word(salt uint64) (word string) {
	fixed := values{Rand: rand.New(rand.NewPCG(salt, v.popular.Uint64()))}
	for range 3 {
		word += fixed.text("bcdfgklmnprtv", 1) + fixed.text("aeiou", 1)
	}
	return word
}

func (v values) draw(sort string) string {
	const hex, mixed = "0123456789abcdef", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	switch sort {
	case "{user}":
		return v.word(1)
	case "{word}":
		return v.word(2)
	case "{slug}":
		return v.word(3) + "-" + v.word(4) + "-" + v.word(5)
	case "{hash}":
		return v.text(hex, 40)
	case "{uuid}":
		return strings.Join([]string{v.text(hex, 8), v.text(hex, 4), v.text(hex, 4), v.text(hex, 4), v.text(hex, 12)}, "-")
	case "{token}":
		return v.text(mixed, 22)
	case "{code}":
		return v.text(mixed, 3)
	}
	return fmt.Sprint(1 + v.IntN(1+v.IntN(5000)))
}

func (v values) request(layout string) route.Request {
	method, path, _ := strings.Cut(layout, " ")
	return route.Request{Method: method, Path: variable.ReplaceAllStringFunc(path, v.draw)}
}

func measure(name string, layout []string, verbose bool) {
	rng := rand.New(rand.NewPCG(1, 1))
	v, ranks := values{rng, rand.NewZipf(rng, 1.01, 1, 499)}, rand.NewZipf(rng, 1.01, 1, uint64(len(layout)-1))
	rng.Shuffle(len(layout), func(i, j int) { layout[i], layout[j] = layout[j], layout[i] })
	var table route.Table
	for range requests {
		if r := v.request(layout[ranks.Uint64()]); table.Find(r) == nil {
			table.Learn(time.Time{}, r)
		}
	}

	// Fresh requests show which names each real route has come to have.
	namesOf, owners := map[string][]string{}, map[string]int{}
	for _, existing := range layout {
		names := map[string]bool{}
		for range 200 {
			if found := table.Find(v.request(existing)); found != nil {
				names[found.Name] = true
			}
		}
		namesOf[existing] = slices.Sorted(maps.Keys(names))
		for name := range names {
			owners[name]++
		}
	}
	var exact, merged, split, leaks int
	for _, existing := range layout {
		switch names := namesOf[existing]; {
		case len(names) == 1 && owners[names[0]] == 1:
			exact++
			continue
		case len(names) == 1:
			merged++
		default:
			split++
		}
		if verbose {
			log.Printf("%s: %q", existing, namesOf[existing][:min(3, len(namesOf[existing]))])
		}
	}
	fixed := strings.FieldsFunc(strings.Join(layout, "/"), func(c rune) bool { return c == '/' || c == ' ' })
	for _, known := range table.List() {
		if slices.ContainsFunc(strings.Split(known.Name, "/")[1:], func(s string) bool { return s != "" && s[0] != '{' && !slices.Contains(fixed, s) }) {
			leaks++
		}
	}
	fmt.Printf("| %s | %d | %d | %d | %d | %d | %d |\n", name, len(layout), len(table.List()), exact, merged, split, leaks)
}
