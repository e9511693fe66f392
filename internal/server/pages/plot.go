package pages

import (
	"fmt"
	"math"
	"strings"
	"time"

	"sluice/internal/plain"
)

// The drawing area inside a plot's 480 by 170 view box.
const left, right, top, bottom = 56.0, 470.0, 10.0, 146.0

type point struct {
	at    time.Time
	value float64
}

type series struct {
	// Class chooses the colour.
	Label, Class string
	points       []point
	// Path is the points in SVG's notation.
	Path string
}

type tick struct {
	At    float64
	Label string
}

// Plot is a line chart, laid out for the template.
type Plot struct {
	Title  string
	Series []series
	X, Y   []tick
}

// period is the time axis that a release's plots share.
type period struct{ from, to time.Time }

// plot scales the series to the period, and to a round ceiling of at least floor.
func (p period) plot(title, unit string, floor float64, lines ...series) Plot {
	highest := floor
	for _, line := range lines {
		for _, pt := range line.points {
			highest = max(highest, pt.value)
		}
	}
	ceiling, length := roundUp(highest), max(p.to.Sub(p.from), time.Second)
	x := func(t time.Time) float64 {
		return left + (right-left)*min(max(float64(t.Sub(p.from))/float64(length), 0), 1)
	}
	y := func(value float64) float64 { return bottom - (bottom-top)*value/ceiling }

	plot := Plot{Title: title}
	for _, share := range []float64{0, 0.5, 1} {
		at := p.from.Add(time.Duration(share * float64(length)))
		plot.X = append(plot.X, tick{x(at), at.UTC().Format(time.TimeOnly)})
		plot.Y = append(plot.Y, tick{y(share * ceiling), plain.Number(share*ceiling) + unit})
	}
	for _, line := range lines {
		if len(line.points) == 0 {
			continue
		}
		// The first point is drawn twice, so that a lone one shows as a dot.
		var path strings.Builder
		fmt.Fprintf(&path, "M%.1f %.1f", x(line.points[0].at), y(line.points[0].value))
		for _, pt := range line.points {
			fmt.Fprintf(&path, "L%.1f %.1f", x(pt.at), y(pt.value))
		}
		line.Path = path.String()
		plot.Series = append(plot.Series, line)
	}
	return plot
}

// roundUp returns the next of 1, 2 and 5 times a power of ten.
func roundUp(value float64) float64 {
	magnitude := math.Pow(10, math.Floor(math.Log10(value)))
	for _, step := range []float64{1, 2, 5} {
		if value <= step*magnitude {
			return step * magnitude
		}
	}
	return 10 * magnitude
}
