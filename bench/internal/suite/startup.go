package suite

import (
	"github.com/pushsieve/pushsieve/bench/internal/load"
	"github.com/pushsieve/pushsieve/bench/internal/report"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

type start struct {
	millis  float64
	peakRSS int
}

func (b *bench) startup() {
	table := b.table("Start-up", "From starting the process to its response to a push, which it forwards.",
		"Job", "Proxy", "ms", "Peak MiB", "÷ hand-written")
	rows := func(j job, proxies []program) {
		if !b.Jobs.MatchString(j.name) {
			return
		}
		j.spec.AllMatch, proxies = true, b.filterSelected(proxies)
		starts := compareProxies(j, proxies, b.starts)
		for _, proxy := range proxies {
			s := starts[proxy]
			ratio := report.Ratio(s.millis, starts[handwritten].millis)
			table.Row(j.name, proxy.title, report.Number(s.millis), report.MiB(s.peakRSS), report.Times(ratio))
		}
	}
	rows(tenantJob("Start with 10 rules", 10), []program{floor, pushsieve, function, nginx, handwritten, benthos})
	rows(tenantJob("Start with 100,000 rules", 100_000), []program{pushsieve})
}

func (b *bench) starts(entries []entry) []start {
	measure := func(e entry) (start, error) {
		return withFixture(b, e, 1, func(t *fixture) (start, error) {
			run, err := t.client.Saturate(load.Limit{Messages: workload.Block})
			return start{microseconds(run.FirstAnswer.Sub(t.server.Started)) / 1000, t.server.PeakRSS()}, t.check(run, err)
		})
	}
	return interleave(b, entries, measure, func(s start) float64 { return s.millis })
}
