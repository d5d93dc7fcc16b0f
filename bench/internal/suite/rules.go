package suite

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"github.com/pushsieve/pushsieve/bench/internal/report"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// A proxy that takes more µs than this is not given ten times the rules.
const maxCostMicros = 2500

var colours = map[program]string{floor: "#768390", pushsieve: "#2f81f7", nginx: "#1a7f37", handwritten: "#bf8700", benthos: "#db4f8c"}

// ruleShapes compares few rules with many, for the shapes of rule that are hardest to index.
func (b *bench) ruleShapes() {
	table := b.table("Cost against rule count, by shape", "CPU time per message in µs.", "Rules", "10", "10,000", "Ratio", "Goal")
	for _, shape := range []struct {
		name     string
		newRules func(int) []workload.Rule
		route    string
	}{
		{"Substring rules", workload.SubstringRules, ""}, {"Regexp rules", workload.RegexpRules, ""}, {"Routes in one group", workload.TenantRules, "group: tiers"},
	} {
		if !b.Jobs.MatchString(shape.name) {
			continue
		}
		var entries []entry
		for _, count := range []int{10, 10_000} {
			j := substringJob(shape.name, count)
			j.rules, j.route = shape.newRules(count), shape.route
			entries = append(entries, entry{pushsieve, j})
		}
		costs := b.costs(entries)
		ratio := costs[1].ratioTo(costs[0])
		table.Row(shape.name, report.Number(costs[0].micros), report.Number(costs[1].micros), report.Times(ratio), report.AtMost(ratio, 3))
	}
}

func (b *bench) ruleCounts() {
	table := b.table("Cost against rule count",
		"CPU time per message in µs, with a rule for each tenant, a 1 KB order and one match in ten. "+
			fmt.Sprintf("A proxy stops once it takes over %s µs.", report.Count(maxCostMicros)),
		append(byProxy("Rules", title), "pushsieve ÷ floor")...)
	running, points := b.filterSelected(proxies), map[program][]report.Point{}
	for count := 1; count <= 100_000; count *= 10 {
		name := report.Rules(count)
		if !b.Jobs.MatchString(name) {
			continue
		}
		costs := compareProxies(tenantJob(name, count), running, b.costs)
		table.Row(append(byProxy(report.Count(count), func(p program) string { return report.Number(costs[p].micros) }),
			report.Times(costs[pushsieve].ratioTo(costs[floor])))...)
		for proxy, c := range costs {
			if c.micros > 0 {
				points[proxy] = append(points[proxy], report.Point{X: float64(count), Y: c.micros})
			}
		}
		running = slices.DeleteFunc(running, func(p program) bool { return costs[p].micros > maxCostMicros })
	}
	if path := b.plotPath(); path != "" && len(points) > 0 {
		if err := writePlot(path, points); err != nil {
			b.fail("the plot", err)
			return
		}
		fmt.Fprintln(b.Log, "wrote", path)
	}
}

// plotPath keeps a partial, shortened or failed run from replacing the documented plot.
func (b *bench) plotPath() string {
	whole := b.Connections == 0 && b.Jobs.String() == "" && len(b.Contenders) == 0 && b.Seconds == 0 && b.Messages == 0 && b.Runs == 0 && b.Profiles == ""
	if b.Plot == "" && whole && b.failures == 0 {
		return "../docs/rules-cost.svg"
	}
	return b.Plot
}

func writePlot(path string, points map[program][]report.Point) error {
	plot := report.Plot{Title: "CPU time per message against the number of rules", XLabel: "Rules, one per tenant", YLabel: "µs per message"}
	for _, proxy := range proxies {
		if len(points[proxy]) > 0 {
			plot.Series = append(plot.Series, report.Series{Name: proxy.title, Colour: colours[proxy], Dashed: proxy == floor, Points: points[proxy]})
		}
	}
	var svg bytes.Buffer
	if err := plot.WriteSVG(&svg); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o644)
}
