// Package report writes figures as Markdown tables and as a plot.
package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Table prints each row as it is added, so that a long run shows its progress. With no rows it prints nothing.
type Table struct {
	Out         io.Writer
	Title, Note string
	Columns     []string

	begun bool
}

// Row prints one row.
func (t *Table) Row(cells ...string) {
	if !t.begun {
		fmt.Fprintf(t.Out, "\n## %s\n\n%s\n\n| %s |\n|%s\n", t.Title, t.Note, strings.Join(t.Columns, " | "), strings.Repeat("---|", len(t.Columns)))
		t.begun = true
	}
	fmt.Fprintf(t.Out, "| %s |\n", strings.Join(cells, " | "))
}

// Median returns the middle sample by key, or the higher of the middle two.
func Median[T any, K cmp.Ordered](samples []T, key func(T) K) T {
	return slices.SortedFunc(slices.Values(samples), func(a, b T) int { return cmp.Compare(key(a), key(b)) })[len(samples)/2]
}

// Runs says how many runs stand behind each figure.
func Runs(n int) string {
	if n == 1 {
		return "One run each."
	}
	return fmt.Sprintf("Median of %d runs.", n)
}

// Absent fills a cell that was not measured. Figures of 0 mean that, and all of these functions print it for them.
const Absent = "–"

// Number has at least three significant digits, down to hundredths, and commas.
func Number(value float64) string {
	switch size := math.Abs(value); {
	case size == 0:
		return Absent
	case size < 10:
		return fmt.Sprintf("%.2f", value)
	case size < 100:
		return fmt.Sprintf("%.1f", value)
	}
	return Count(int(math.Round(value)))
}

// Count writes an integer with commas.
func Count(n int) string {
	if n < 0 {
		return "-" + Count(-n)
	}
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Count(n/1000), n%1000)
}

// Rules writes a number of rules.
func Rules(n int) string {
	if n == 1 {
		return "1 rule"
	}
	return Count(n) + " rules"
}

// MiB writes bytes as mebibytes.
func MiB(bytes int) string { return Number(float64(bytes) / (1 << 20)) }

// Ratio divides, and gives 0 if either figure is absent.
func Ratio(value, base float64) float64 {
	if base == 0 {
		return 0
	}
	return value / base
}

// Times writes a ratio.
func Times(ratio float64) string {
	if ratio == 0 {
		return Absent
	}
	return Number(ratio) + "x"
}

// AtMost writes an upper goal for a ratio, and whether the ratio meets it.
func AtMost(ratio, goal float64) string {
	switch written := fmt.Sprintf("≤ %gx", goal); {
	case goal == 0:
		return ""
	case ratio == 0:
		return written
	case ratio <= goal:
		return written + ": met"
	default:
		return written + ": **missed**"
	}
}
