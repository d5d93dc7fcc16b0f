package suite

import (
	"slices"

	"github.com/pushsieve/pushsieve/bench/internal/report"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

func (b *bench) headline() {
	tlsJob := allMatchJob.named("Everything matches, TLS and HTTP/2 to the target")
	tlsJob.tls = true
	jobs := []struct {
		job
		pushOverFloor, pushOverNginx, pullOverNginx, pullOverSubscriber float64 // the goals
	}{
		{attributeJob, 1.2, 0, 0.5, 1.3},
		{payloadJob, 1.3, 0, 0.5, 0},
		{tenantJob("1,000 tenant rules", 1000), 1.25, 0, 0.5, 0},
		{substringJob("1,000 substring rules on a payload field", 1000), 1.4, 0, 0.5, 0},
		{allMatchJob, 1.25, 0, 0, 0},
		{tlsJob, 0, 0, 0, 0},
		{payloadJob.named("90 KB, payload rule").sized(90 * workload.KB), 0, 0.25, 0, 0},
	}
	header := []string{"Job"}
	for _, p := range headlinePrograms {
		header = append(header, p.title)
	}
	cpu := b.table("CPU time per message",
		"In µs. Six attributes, a 1 KB JSON order and one match in ten, unless the row says otherwise. Pushes are wrapped, over h2c, with Cloud Run's headers.",
		slices.Concat(header, []string{"Push ÷ floor", "Push ÷ nginx", "Pull ÷ nginx", "Pull ÷ subscriber"})...)
	var memoryRows [][]string
	for _, j := range jobs {
		if !b.Jobs.MatchString(j.name) {
			continue
		}
		costs := compareProxies(j.job, b.filterSelected(headlinePrograms), b.costs)
		cpuRow, memoryRow := []string{j.name}, []string{j.name}
		for _, p := range headlinePrograms {
			cpuRow, memoryRow = append(cpuRow, report.Number(costs[p].micros)), append(memoryRow, report.MiB(costs[p].peakRSS))
		}
		formatRatio := func(ours, base program, goal float64) string {
			ratio := costs[ours].ratioTo(costs[base])
			return report.Times(ratio) + " " + report.AtMost(ratio, goal)
		}
		cpu.Row(append(cpuRow, formatRatio(pushsieve, floor, j.pushOverFloor), formatRatio(pushsieve, nginx, j.pushOverNginx),
			formatRatio(pull, nginx, j.pullOverNginx), formatRatio(pull, subscriber, j.pullOverSubscriber))...)
		memoryRows = append(memoryRows, memoryRow)
	}
	memory := b.table("Peak memory", "Resident, in MiB, in the same runs.", header...)
	for _, row := range memoryRows {
		memory.Row(row...)
	}
}
