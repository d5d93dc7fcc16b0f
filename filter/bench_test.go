package filter_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/pushsieve/pushsieve/filter"
	"github.com/pushsieve/pushsieve/message"
)

// workload is a family of n rules in which message i matches rule i alone.
type workload struct {
	name    string
	rule    func(i, n int) string
	message func(i, n int) *message.Message
}

func (w workload) readsPayload() bool { return strings.HasPrefix(w.name, "payload") }

func (w workload) parseRules(t testing.TB, n int) []*filter.Rule {
	rules := make([]*filter.Rule, n)
	for i := range rules {
		rules[i] = mustParse(t, w.rule(i, n))
	}
	return rules
}

func formatIndex(format string) func(i, n int) string {
	return func(i, _ int) string { return fmt.Sprintf(format, i) }
}

func formatGridCell(format string) func(i, n int) string {
	return func(i, n int) string {
		side := int(math.Ceil(math.Sqrt(float64(n))))
		return fmt.Sprintf(format, i/side, i%side)
	}
}

func formatRange(format string) func(i, n int) string {
	return func(i, _ int) string { return fmt.Sprintf(format, 10*i, 10*i+10) }
}

// withAttributes makes messages that have the "key=value ..." pairs among a few others.
func withAttributes(pairs func(i, n int) string) func(i, n int) *message.Message {
	return func(i, n int) *message.Message {
		return newMessage("env=prod region=eu source=shop version=2 "+pairs(i, n), "")
	}
}

func withPayload(data func(i, n int) string) func(i, n int) *message.Message {
	return func(i, n int) *message.Message { return newMessage("env=prod", data(i, n)) }
}

var workloads = []workload{
	{"tenant/pubsub", formatIndex(`attributes.tenant = "t%d" AND attributes.env = "prod"`), withAttributes(formatIndex("tenant=t%d"))},
	{"tenant/sql", formatIndex(`env = 'prod' AND tenant = 't%d'`), withAttributes(formatIndex("tenant=t%d"))},
	{"grid/pubsub", formatGridCell(`attributes.tenant = "t%d" AND attributes.type = "k%d"`), withAttributes(formatGridCell("tenant=t%d type=k%d"))},
	{"grid/sql", formatGridCell(`tenant = 't%d' AND type IN ('k%d', 'other')`), withAttributes(formatGridCell("tenant=t%d type=k%d"))},
	{"prefix/pubsub", formatIndex(`hasPrefix(attributes.object, "in/%d/")`), withAttributes(formatIndex("object=in/%d/a.csv"))},
	{"prefix/sql", formatIndex(`object LIKE 'in/%d/%%'`), withAttributes(formatIndex("object=in/%d/a.csv"))},
	{"suffix/sql", formatIndex(`host LIKE '%%.t%d.example'`), withAttributes(formatIndex("host=api.t%d.example"))},
	{"substring/sql", formatIndex(`text LIKE '%%code-%d!%%'`), withAttributes(formatIndex("text=the_pump_reported_code-%d!_twice"))},
	{"regexp/sql", formatIndex(`regexp(text, '(?i)\w+_CODE-%d!')`), withAttributes(formatIndex("text=the_pump_reported_code-%d!_twice"))},
	{"key/pubsub", formatIndex(`attributes:flag%d`), withAttributes(formatIndex("flag%d=1"))},
	{"range/sql", formatRange(`size >= %d AND size < %d`), withAttributes(formatIndex("size=%d5"))},
	{"threshold/sql", formatIndex(`size > -%[1]d AND tenant = 't%[1]d'`), withAttributes(formatIndex("size=1 tenant=t%d"))},
	{"payload/sql", formatIndex(`data.order.customer = 'c%d'`), withPayload(formatIndex(`{"order":{"id":7,"customer":"c%d","total":12.5}}`))},
	{"payload-range/sql", formatRange(`data.total >= %d AND data.total < %d`), withPayload(func(i, _ int) string { return fmt.Sprintf(`{"total":%d}`, 10*i+5) })},
	{"payload-key/sql", formatIndex(`data.flags.f%d = TRUE`), withPayload(formatIndex(`{"flags":{"f%d":true}}`))},
	{"payload-text/sql", formatIndex(`payload() LIKE '%%code-%d!%%'`), withPayload(formatIndex("the pump reported code-%d! twice"))},
	{"payload-any/sql", formatIndex(`ANY(x IN data.items WHERE x.sku = 's%d' AND x.count > 0)`), withPayload(formatIndex(`{"items":[{"sku":"z","count":1},{"sku":"s%d","count":2}]}`))},
}

func BenchmarkSet(b *testing.B) { benchmarkSet(b, 100) }

// BenchmarkSetColdCache spreads the messages over so many rules that those of a
// large set come from main memory.
func BenchmarkSetColdCache(b *testing.B) { benchmarkSet(b, 10_000) }

func benchmarkSet(b *testing.B, count int) {
	for _, w := range workloads {
		for _, n := range []int{100, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", w.name, n), func(b *testing.B) {
				set := filter.NewSet(w.parseRules(b, n))
				messages := make([]*message.Message, count)
				for i := range messages {
					messages[i] = w.message(i*n/count, n)
				}
				var hits []filter.Hit
				b.ReportAllocs()
				for i := 0; b.Loop(); i = (i + 1) % count {
					if hits = set.Match(messages[i], hits[:0]); len(hits) != 1 || hits[0] != (filter.Hit{Index: i * n / count}) {
						b.Fatalf("message %d hit %v", i, hits)
					}
				}
			})
		}
	}
}

func BenchmarkCompile100000(b *testing.B) {
	const n = 100_000
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if hits := filter.NewSet(w.parseRules(b, n)).Match(w.message(n-1, n), nil); len(hits) != 1 {
					b.Fatalf("hit %v", hits)
				}
			}
		})
	}
}

// buildOrder returns a JSON order of about 100 bytes an item.
func buildOrder(items int) string {
	const item = `{"sku":"pump-%04d","name":"Centrifugal pump, stainless","count":2,"price":149.5,"tags":["a","b"]}`
	list := make([]string, items)
	for i := range list {
		list[i] = fmt.Sprintf(item, i)
	}
	return `{"order":{"id":"o-20417","customer":{"id":"c-88","tier":"gold"},"items":[` + strings.Join(list, ",") + `],"total":1345.5}}`
}

func benchmarkMatch(b *testing.B, source string, m *message.Message) {
	rule := mustParse(b, source)
	b.ReportAllocs()
	b.SetBytes(int64(len(m.Data)))
	for b.Loop() {
		if matched, err := rule.Match(m); !matched {
			b.Fatal("no match", err)
		}
	}
}

func BenchmarkAttributeRule(b *testing.B) {
	m := newMessage("device=pump-7 env=prod region=eu site=pune size=12 type=reading", "")
	for name, source := range map[string]string{
		"pubsub":     `attributes.site = "pune" AND attributes.type != "test" AND hasPrefix(attributes.device, "pump-")`,
		"sql":        `site = 'pune' AND type <> 'test' AND device LIKE 'pump-%'`,
		"sql-number": `site = 'pune' AND region IN ('us', 'eu') AND size > 10`,
	} {
		b.Run(name, func(b *testing.B) { benchmarkMatch(b, source, m) })
	}
}

func BenchmarkPayloadRule(b *testing.B) {
	for _, rule := range []struct{ name, source string }{
		{"path", `data.order.total > 900 AND data.order.customer.tier = 'gold'`},
		{"all", `ALL(i IN data.order.items WHERE i.price > 100)`},
		{"nested", `ALL(i IN data.order.items WHERE ANY(t IN i.tags WHERE t = 'b'))`},
	} {
		for _, kilobytes := range []int{1, 100, 10_000} {
			b.Run(fmt.Sprintf("%s/%dKB", rule.name, kilobytes), func(b *testing.B) {
				benchmarkMatch(b, rule.source, newMessage("", buildOrder(10*kilobytes-1)))
			})
		}
	}
}

func BenchmarkFunctions(b *testing.B) {
	for _, rule := range []struct{ name, source string }{
		{"like", `payload() LIKE '%total%'`},
		{"regexp", `regexp(payload(), '\d{4}\.5}')`},
		{"left", `left(payload(), 2) = '{"'`},
		{"replace", `replace(payload(), 'pump', 'valve') <> ''`},
		{"hash", `hash(payload()) % 100 < 100`},
		{"json_value", `json_value(payload(), '$.order.total') > 900`},
	} {
		for _, itemCount := range []int{1, 10, 1000, 100_000} {
			order := buildOrder(itemCount)
			b.Run(fmt.Sprintf("%s/%dB", rule.name, len(order)), func(b *testing.B) { benchmarkMatch(b, rule.source, newMessage("", order)) })
		}
	}
}
