package suite

import (
	"fmt"
	"slices"

	"github.com/pushsieve/pushsieve/bench/internal/report"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// row is a job that is measured at each size.
type row struct {
	entry
	base  string  // the name of the row that it is compared with
	goal  float64 // times the base, at 1 KB
	limit sizeLimit
	// isInFilter is set if the filter package can do the job alone.
	isInFilter bool
	// measure is nil for a server, whose rows are interleaved.
	measure func(*bench, job) (cost, error)
}

// sizeLimit is the largest size that a job allows, and what the cells of larger sizes say. The zero value allows any.
type sizeLimit struct {
	maxSize workload.Size
	text    string
}

func (l sizeLimit) isExceededBy(size workload.Size) bool { return l.maxSize > 0 && size > l.maxSize }

// runWide times every feature through HTTP.
func (b *bench) runWide() {
	for _, section := range listFeatures() {
		b.printMatrix("HTTP: "+section.title, "CPU time per message in µs.", section.rows)
	}
}

// printMatrix measures the selected rows at each size, and prints them as a table.
func (b *bench) printMatrix(title, note string, rows []row) {
	if rows = b.selectRows(rows); len(rows) == 0 {
		return
	}
	// A size at a time, so that a row and its base are measured close together.
	costs, peakRSS := map[workload.Size]map[string]cost{}, map[string]int{}
	columns := []string{"Job", "Compared with"}
	for _, size := range b.Sizes {
		fmt.Fprintf(b.Log, "%s: %d jobs at %s\n", title, len(rows), size)
		costs[size], columns = b.measureRows(rows, size), append(columns, size.String())
		for name, c := range costs[size] {
			peakRSS[name] = max(peakRSS[name], c.peakRSS)
		}
	}

	table := b.table(title, fmt.Sprintf("%s Growth is the cost of a byte at 10 MB over that at 100 KB, so 1x is linear. Family %s, seed %d.", note, b.Family, b.Seed),
		append(columns, "Growth", "Peak MiB")...)
	for _, r := range rows {
		name := r.job.name
		cells := []string{name, r.base}
		for _, size := range b.Sizes {
			cells = append(cells, r.formatCell(size, costs[size]))
		}
		growth := costs[10*workload.MB][name].ratioTo(costs[100*workload.KB][name]) / 100
		table.Row(append(cells, report.Times(growth), report.MiB(peakRSS[name]))...)
	}
}

func (r row) formatCell(size workload.Size, costs map[string]cost) string {
	if r.limit.isExceededBy(size) {
		return r.limit.text
	}
	cell, ratio := report.Number(costs[r.job.name].micros), costs[r.job.name].ratioTo(costs[r.base])
	if ratio > 0 {
		cell += " (" + report.Times(ratio) + ")"
	}
	if size == workload.KB && r.goal > 0 {
		cell += " " + report.AtMost(ratio, r.goal)
	}
	return cell
}

// selectRows returns the rows that were asked for, and their bases.
func (b *bench) selectRows(rows []row) []row {
	isSelected := map[string]bool{}
	for _, r := range rows {
		if b.Jobs.MatchString(r.job.name) {
			isSelected[r.job.name], isSelected[r.base] = true, true
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !isSelected[r.job.name] || !b.isSelected(r.proxy) })
}

// measureRows returns the cost of each row that allows this size, by name.
func (b *bench) measureRows(rows []row, size workload.Size) map[string]cost {
	costs := map[string]cost{}
	var servers []entry
	for _, r := range rows {
		r.job.spec.Size, r.job.spec.Family, r.job.spec.Seed = size, b.Family, b.Seed
		switch {
		case r.limit.isExceededBy(size):
		case r.measure == nil:
			servers = append(servers, r.entry)
		default:
			measure := func(e entry) (cost, error) { return r.measure(b, e.job) }
			costs[r.job.name] = interleave(b, []entry{r.entry}, measure, func(c cost) float64 { return c.micros })[0]
		}
	}
	for i, c := range b.costs(servers) {
		costs[servers[i].job.name] = c
	}
	return costs
}

// adaptRows returns the rows that an interface offers. adapt changes a row for that interface, and reports whether it does.
func adaptRows(rows []row, adapt func(*row) bool) (offered []row) {
	for _, r := range rows {
		if r.proxy == pushsieve && !r.job.http1 && adapt(&r) {
			if r.goal = 0; !slices.ContainsFunc(offered, func(base row) bool { return base.job.name == r.base }) {
				r.base = ""
			}
			offered = append(offered, r)
		}
	}
	return offered
}
