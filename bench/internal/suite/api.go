package suite

import (
	"fmt"
	"runtime"
	"time"

	"github.com/pushsieve/pushsieve/bench/internal/library"
	"github.com/pushsieve/pushsieve/bench/internal/process"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// runAPI times every feature through a router in process and through the filter package, and then the other exported functions.
func (b *bench) runAPI() {
	const note = "CPU time per message in µs."
	var filterRows, callRows []row
	for _, section := range listFeatures() {
		b.printMatrix("router.Router: "+section.title, note+" It includes parsing each request with http.ReadRequest, and the memory includes the requests.", adaptRows(section.rows, func(r *row) bool {
			r.proxy = embedded
			return true
		}))
		filterRows = append(filterRows, adaptRows(section.rows, func(r *row) bool {
			r.measure = newCallMeasure(library.NewSetCall(r.job.rules, r.job.route == groupKey, r.job.spec.Topic))
			return r.isInFilter
		})...)
	}
	b.printMatrix("filter.Set: one message in ten matches", note, filterRows)
	for _, c := range library.Calls {
		callRows = append(callRows, row{entry: entry{pushsieve, job{name: c.Name, spec: workload.Spec{Encoding: c.Encoding}}}, measure: newCallMeasure(c.Prepare)})
	}
	b.printMatrix("Other exported functions", note, callRows)
}

// newCallMeasure returns a row's measure function, which makes the calls in this process.
func newCallMeasure(prepare library.Prepare) func(*bench, job) (cost, error) {
	return func(b *bench, j job) (cost, error) {
		b.stream, b.streamKey = nil, streamKey{} // a larger heap would make garbage collection rarer
		messages := j.spec.Messages()
		call, err := prepare(messages)
		if err == nil {
			err = call(0) // the warm-up
		}
		if err != nil {
			return cost{}, err
		}
		runtime.GC()
		start, cpuBefore, callCount := time.Now(), process.OwnCPU(), 0
		for callCount == 0 || !b.limit.IsReached(callCount, start) {
			for index := range messages {
				if err := call(index); err != nil {
					return cost{}, fmt.Errorf("message %d: %w", index, err)
				}
			}
			callCount += len(messages)
		}
		return cost{micros: microseconds(process.OwnCPU()-cpuBefore) / float64(callCount)}, nil
	}
}
