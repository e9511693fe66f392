package plain

import (
	"strconv"
	"time"

	"sluice/internal/timespan"
)

// Number writes a figure with three significant digits and no exponent.
func Number(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // its own output always parses
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Percent writes a value from 0 to 100.
func Percent(value float64) string { return Number(value) + "%" }

// Share writes part of a whole as a percentage, or a dash if there is no whole.
func Share(part, whole int64) string {
	if whole == 0 {
		return "-"
	}
	return Percent(100 * float64(part) / float64(whole))
}

// Millis writes a latency, or a dash if none was measured.
func Millis(ms float64) string {
	if ms == 0 {
		return "-"
	}
	return Number(ms) + " ms"
}

// Span writes a duration to the second.
func Span(d time.Duration) string { return timespan.Duration(d.Round(time.Second)).String() }
