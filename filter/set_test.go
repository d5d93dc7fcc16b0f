package filter_test

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pushsieve/pushsieve/filter"
)

func TestFewRulesAreCandidatesInEveryWorkload(t *testing.T) {
	const n = 2000
	for _, w := range workloads {
		set := filter.NewSet(w.parseRules(t, n))
		for i := 0; i < n; i += 97 {
			m := w.message(i, n)
			if hits := set.Match(m, nil); !slices.Equal(hits, []filter.Hit{{Index: i}}) {
				t.Fatalf("%s: message %d hit %v", w.name, i, hits)
			}
			if candidates, _ := set.MeasureWork(m); candidates > 2 {
				t.Fatalf("%s: message %d had %d candidates", w.name, i, candidates)
			}
		}
	}
}

func TestPayloadIsReadOnlyForACandidate(t *testing.T) {
	for _, format := range []string{`data.id = %d AND type = 'order'`, `payload() LIKE '%%:%d}%%' AND type = 'order'`} {
		for _, n := range []int{1, 1000} {
			set := filter.NewSet(workload{rule: formatIndex(format)}.parseRules(t, n))
			for pairs, expected := range map[string]bool{"type=order": true, "type=other": false, "": false} {
				if _, read := set.MeasureWork(newMessage(pairs, `{"id":0}`)); read != expected {
					t.Errorf("%d rules of %s, %q: payload read is %v", n, format, pairs, read)
				}
			}
		}
	}
}

func TestTooDeepPayloadFailsEveryCandidateInEveryBucket(t *testing.T) {
	set := filter.NewSet(workload{rule: func(i, _ int) string {
		return fmt.Sprintf(`k%d = 'x' AND data.tenant = 't%d'`, i/3, i%3)
	}}.parseRules(t, 12))
	for _, pairs := range []string{"k0=x k1=x k2=x", "k0=x k1=x k2=x k3=x"} {
		if hits := set.Match(newMessage(pairs, buildNestedArray(1001)), nil); len(hits) != 3*len(strings.Fields(pairs)) || hits[0].Err == nil {
			t.Errorf("%s: a payload that is too deep gave %v", pairs, hits)
		}
	}
}

func TestAttributeRulesDoNotAllocate(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes sync.Pool drop what it holds")
	}
	for _, w := range workloads {
		if w.readsPayload() {
			continue
		}
		rules, m := w.parseRules(t, 100), w.message(42, 100)
		set, hits := filter.NewSet(rules), make([]filter.Hit, 0, 1)
		allocations := testing.AllocsPerRun(100, func() {
			if matched, _ := rules[42].Match(m); !matched || len(set.Match(m, hits)) != 1 {
				t.Fatalf("%s: no match", w.name)
			}
		})
		if allocations != 0 {
			t.Errorf("%s: %v allocations", w.name, allocations)
		}
	}
}

func TestSetIsSafeForConcurrentUse(t *testing.T) {
	var group sync.WaitGroup
	for _, w := range workloads {
		rules := w.parseRules(t, 100)
		set := filter.NewSet(rules)
		for range 4 {
			group.Go(func() {
				for i, rule := range rules {
					m := w.message(i, 100)
					if matched, _ := rule.Match(m); !matched || !slices.Equal(set.Match(m, nil), []filter.Hit{{Index: i}}) {
						t.Errorf("%s: message %d did not match exactly its own rule", w.name, i)
					}
				}
			})
		}
	}
	group.Wait()
}

func TestEmptySetMatchesNothing(t *testing.T) {
	if hits := filter.NewSet(nil).Match(newMessage("a=1", ""), nil); hits != nil {
		t.Errorf("got %v", hits)
	}
}
