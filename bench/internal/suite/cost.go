package suite

import (
	"cmp"
	"sync"
	"time"

	"github.com/pushsieve/pushsieve/bench/internal/load"
	"github.com/pushsieve/pushsieve/bench/internal/report"
)

// cost is what a saturated proxy took.
type cost struct {
	micros  float64 // of CPU time for each message
	peakRSS int
}

func (c cost) ratioTo(base cost) float64 { return report.Ratio(c.micros, base.micros) }

// timeSlice is how long a proxy is loaded before the next one is. The speed of a shared machine
// changes from second to second, and slices this short spread that evenly over all proxies.
const timeSlice = 40 * time.Millisecond

// costs returns each entry's median cost, or a zero cost if it failed.
func (b *bench) costs(entries []entry) []cost {
	samplers := make([]*costSampler, len(entries))
	for i, e := range entries {
		samplers[i] = &costSampler{entry: e}
	}
	for range b.runs {
		b.runInterleaved(samplers, 0)
	}
	medians := make([]cost, len(entries))
	for i, m := range samplers {
		if m.err != nil {
			b.fail(m.entry.String(), m.err)
		} else {
			medians[i] = report.Median(m.costs, func(c cost) float64 { return c.micros })
		}
	}
	return medians
}

// costSampler follows one entry through its runs, until its first error.
type costSampler struct {
	entry entry
	costs []cost
	err   error

	fixture *fixture // nil between runs
	sent    load.Run
}

// runInterleaved starts the samplers from next on, and once all are warm runs their time slices in rotation.
func (b *bench) runInterleaved(samplers []*costSampler, next int) {
	if next == len(samplers) {
		for waiting := true; waiting; {
			waiting = false
			for _, m := range samplers {
				waiting = m.runTimeSlice(b.limit) || waiting
			}
		}
		return
	}
	m, others := samplers[next], sync.OnceFunc(func() { b.runInterleaved(samplers, next+1) })
	defer others()
	if m.err != nil {
		return
	}
	measured, err := withFixture(b, m.entry, b.connections(m.entry.job), func(t *fixture) (cost, error) {
		if err := t.warmUp(b.limit); err != nil {
			return cost{}, err
		}
		before, beforeErr := t.server.CPU()
		m.fixture, m.sent = t, load.Run{}
		others()
		m.fixture = nil
		after, afterErr := t.server.CPU()
		used := after - before
		return cost{
			micros: microseconds(used) / float64(m.sent.Count()), peakRSS: t.server.PeakRSS(),
		}, t.check(m.sent, cmp.Or(m.err, beforeErr, afterErr))
	})
	m.costs, m.err = append(m.costs, measured), err
}

// runTimeSlice reports whether the sampler had a time slice left to run.
func (m *costSampler) runTimeSlice(limit load.Limit) bool {
	done := m.sent.Elapsed >= limit.Duration
	if limit.Messages > 0 {
		done = m.sent.Count() >= limit.Messages
	}
	if m.fixture == nil || m.err != nil || done {
		return false
	}
	var run load.Run
	run, m.err = m.fixture.saturate(load.Limit{Duration: timeSlice})
	if m.sent.Count() == 0 {
		m.sent.First = run.First
	}
	m.sent.End, m.sent.Elapsed = run.End, m.sent.Elapsed+run.Elapsed
	return true
}

// compareProxies gives each of the proxies the same job, and returns their results by proxy.
func compareProxies[S any](j job, proxies []program, measure func([]entry) []S) map[program]S {
	entries := make([]entry, len(proxies))
	for i, proxy := range proxies {
		entries[i] = entry{proxy, j}
	}
	results := map[program]S{}
	for i, result := range measure(entries) {
		results[proxies[i]] = result
	}
	return results
}

// byProxy returns a cell for each proxy, after the row's first.
func byProxy(first string, cell func(program) string) []string {
	cells := []string{first}
	for _, proxy := range proxies {
		cells = append(cells, cell(proxy))
	}
	return cells
}

func title(p program) string { return p.title }
