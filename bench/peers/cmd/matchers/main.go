// Command matchers times pushsieve's filter package beside expr and Quamina, with no HTTP,
// and prints a Markdown table. Every result is checked while it is timed.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/pushsieve/pushsieve/bench/internal/process"
	"github.com/pushsieve/pushsieve/bench/internal/report"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// matcher returns the rule that matches the nth message, or none, or several.
type matcher func(index int) (rule int, err error)

const (
	none    = -1
	several = -2
)

// builder compiles a rule for each of so many tenants, and prepares the messages.
type builder func(rules int, messages []workload.Message) (matcher, error)

type comparison struct {
	name, peer   string
	spec         workload.Spec
	ours, theirs builder
}

var (
	kilobyte    = workload.Spec{Size: workload.KB}
	comparisons = []comparison{
		{"Three clauses on attributes", "expr", kilobyte, filterOnAttributes, exprOnAttributes},
		newQuaminaComparison("Exact match, 100 B of JSON", workload.Spec{Size: 100}, order, exactSQL, exactPattern),
		newQuaminaComparison("Exact match, 1 KB of JSON", kilobyte, order, exactSQL, exactPattern),
		newQuaminaComparison("Exact match, 1 KB of JSON, every message matching", workload.Spec{Size: workload.KB, AllMatch: true}, order, exactSQL, exactPattern),
		newQuaminaComparison("Exact match on the first field, 1 KB of JSON", kilobyte, tenantFirst, firstSQL, firstPattern),
		newQuaminaComparison("Exact match and prefix, 1 KB of JSON", kilobyte, order, prefixSQL, prefixPattern),
	}

	jobs       = flag.String("jobs", "", "run only the jobs that match this regexp")
	contenders = flag.String("contenders", "", "run only those in this list")
	duration   = flag.Duration("duration", 200*time.Millisecond, "how long each run lasts")
	runs       = flag.Int("runs", 3, "how many runs each median is taken from")
)

func newQuaminaComparison(name string, spec workload.Spec, event func(workload.Message) []byte, sql, pattern string) comparison {
	return comparison{name, "Quamina", spec, filterOnJSON(sql, event), quaminaOnJSON(pattern, event)}
}

func order(m workload.Message) []byte { return []byte(m.Payload) }

// tenantFirst lets Quamina stop after one field. pushsieve looks at the rest, since invalid JSON has no paths and the last of repeated keys wins.
func tenantFirst(m workload.Message) []byte {
	return fmt.Appendf(nil, `{"tenant":%q,%s`, workload.TenantName(m.Tenant), m.Payload[1:])
}

func main() {
	flag.Parse()
	matching := regexp.MustCompile(*jobs)
	table := report.Table{
		Out: os.Stdout, Title: "Matchers alone",
		Note: "CPU time per message in ns, with a rule for each tenant and one match in ten unless the row says otherwise. Against expr both start from parsed attributes, " +
			"and against Quamina from the same JSON bytes. " + report.Runs(*runs),
		Columns: []string{"Job", "pushsieve", "Peer", "Its time", "Peer ÷ pushsieve"},
	}
	for _, c := range comparisons {
		for _, rules := range []int{1, 100, 10_000} {
			name := c.name + ", " + report.Rules(rules)
			if !matching.MatchString(name) {
				continue
			}
			ours, theirs, err := c.measure(rules)
			if err != nil {
				log.Fatalf("%s: %v", name, err)
			}
			ratio := report.Ratio(theirs, ours)
			table.Row(name, report.Number(ours), c.peer, report.Number(theirs), report.Times(ratio))
		}
	}
}

type side struct {
	name  string
	build builder
	match matcher // nil if it was not chosen
	nanos []float64
}

func (c comparison) measure(rules int) (ours, theirs float64, err error) {
	c.spec.Tenants = rules
	messages := c.spec.Messages()
	sides := []*side{{name: "pushsieve", build: c.ours}, {name: c.peer, build: c.theirs}}
	for _, s := range sides {
		if *contenders == "" || strings.Contains(*contenders, strings.ToLower(s.name)) {
			if s.match, err = s.build(rules, messages); err != nil {
				return 0, 0, fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	for round := range 1 + *runs {
		length := *duration
		if round == 0 { // the warm-up
			length /= 4
		}
		for _, s := range sides {
			nanos, err := s.time(messages, length)
			if err != nil {
				return 0, 0, fmt.Errorf("%s: %w", s.name, err)
			}
			s.nanos = append(s.nanos, nanos)
		}
	}
	return sides[0].median(), sides[1].median(), nil
}

func (s *side) median() float64 {
	return report.Median(s.nanos[1:], func(n float64) float64 { return n })
}

// time doubles its batches, so that reading the clock costs a fast matcher nothing and a slow one still stops soon.
func (s *side) time(messages []workload.Message, length time.Duration) (nanos float64, err error) {
	if s.match == nil {
		return 0, nil
	}
	runtime.GC()
	start, before, done, index := time.Now(), process.OwnCPU(), 0, 0
	for batch := workload.Block; done == 0 || time.Since(start) < length; batch = min(2*batch, 10_000) {
		for range batch {
			expected := none
			if messages[index].ShouldMatch {
				expected = messages[index].Tenant
			}
			if got, err := s.match(index); err != nil {
				return 0, err
			} else if got != expected {
				return 0, fmt.Errorf("message %d matched rule %d, expected %d", index, got, expected)
			}
			if index++; index == len(messages) {
				index = 0
			}
		}
		done += batch
	}
	return float64(process.OwnCPU()-before) / float64(done), nil
}

// perTenant compiles a rule's text once for each tenant, whose name replaces the %s.
func perTenant[R any](tenants int, text string, compile func(source string) (R, error)) (rules []R, err error) {
	rules = make([]R, tenants)
	for i := 0; i < tenants && err == nil; i++ {
		rules[i], err = compile(fmt.Sprintf(text, workload.TenantName(i)))
	}
	return rules, err
}

// mapMessages prepares every message for one matcher.
func mapMessages[T any](messages []workload.Message, prepare func(workload.Message) T) []T {
	prepared := make([]T, len(messages))
	for i, m := range messages {
		prepared[i] = prepare(m)
	}
	return prepared
}
