package replay

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pushsieve/pushsieve/internal/delivery"
	"github.com/pushsieve/pushsieve/internal/delivery/destination"
	"github.com/pushsieve/pushsieve/internal/delivery/parked"
	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/internal/rules/rulesfile"
	"github.com/pushsieve/pushsieve/internal/testkit"
	"github.com/pushsieve/pushsieve/message"
)

func TestMain(m *testing.M) {
	testkit.Offline()
	m.Run()
}

type sourceFunc func(context.Context, func(*Item) bool)

func (f sourceFunc) Read(ctx context.Context, handle func(*Item) bool) (StopReason, error) {
	f(ctx, handle)
	return StopEndOfFile, nil
}

// newNumberedReader yields count copies of template, with the ids 0, 1 and so on.
func newNumberedReader(count int, template parked.Record) *Reader {
	return &Reader{Source: sourceFunc(func(_ context.Context, handle func(*Item) bool) {
		for i := range count {
			item := &Item{Record: template}
			item.Message = template.Message.Clone()
			if item.Message.ID = strconv.Itoa(i); !handle(item) {
				return
			}
		}
	})}
}

var auditRecord = parked.Record{Message: message.New([]byte("{}"), nil)}

func newReplayer(t testing.TB, document string) (_ *Replayer, stderr *strings.Builder) {
	ruleSet, err := rulesfile.Load("rules.yaml", []byte(document), rules.Options{})
	testkit.Must(t, err)
	stderr = new(strings.Builder)
	return &Replayer{Rules: ruleSet, Stdout: io.Discard, Stderr: stderr}, stderr
}

func runAndExpect(ctx context.Context, t testing.TB, replayer *Replayer, reader *Reader, expected map[Outcome]int) Report {
	t.Helper()
	report, err := replayer.Run(ctx, reader)
	if err != nil || !maps.Equal(report.Messages, expected) {
		t.Fatalf("got %v and %v, expected %v\n%s", report.Messages, err, expected, replayer.Stderr)
	}
	return report
}

const twoTargetRules = `{targets: {a: "-", b: "-"}, routes: [{name: all, sql: 1=1, to: [a, b]}]}`

func TestRateCountsCopiesAndOutlastsTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replayer, _ := newReplayer(t, twoTargetRules)
		replayer.Rate = 0.5
		start := time.Now()
		runAndExpect(t.Context(), t, replayer, newNumberedReader(300, auditRecord), map[Outcome]int{Delivered: 300})
		if elapsed, expected := time.Since(start).Round(time.Second), 599*2*time.Second; elapsed != expected {
			t.Errorf("600 copies took %v, expected %v", elapsed, expected)
		}
	})
}

func TestInterruptLeavesUnsentMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replayer, _ := newReplayer(t, twoTargetRules)
		replayer.Rate = 2
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(3*time.Second+time.Millisecond, cancel)
		report := runAndExpect(ctx, t, replayer, newNumberedReader(10, auditRecord), map[Outcome]int{Delivered: 3, Interrupted: 7})
		if report.Stopped != StopInterrupted {
			t.Errorf("Stopped = %s", report.Stopped)
		}
	})
}

func TestThrottledCopyWaitsAndIsSentAloneAndInOrder(t *testing.T) {
	for name, test := range map[string]struct {
		status                  int
		retryAfter, orderingKey string
	}{
		"429 with Retry-After":    {http.StatusTooManyRequests, "1", ""},
		"429 without Retry-After": {http.StatusTooManyRequests, "", ""},
		"503 with Retry-After":    {http.StatusServiceUnavailable, "2", "key"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			throttled, accepted, healthy := testkit.NewReceiver(t), testkit.NewReceiver(t), testkit.NewReceiver(t)
			getEndOfThrottling := sync.OnceValue(func() time.Time { return time.Now().Add(500 * time.Millisecond) })
			throttled.SetHandler(func(w http.ResponseWriter, r *http.Request) {
				if time.Now().After(getEndOfThrottling()) {
					accepted.ServeHTTP(w, r)
					return
				}
				w.Header().Set("Retry-After", test.retryAfter)
				w.WriteHeader(test.status)
			})
			replayer, _ := newReplayer(t, fmt.Sprintf(`routes: [{name: all, sql: 1=1, to: [%q, %q]}]`, throttled.URL, healthy.URL))
			record := parked.Record{Message: &message.Message{OrderingKey: test.orderingKey}}
			runAndExpect(t.Context(), t, replayer, newNumberedReader(50, record), map[Outcome]int{Delivered: 50})
			if accepted.Count() != 50 || healthy.Count() != 50 {
				t.Errorf("the targets accepted %d and %d copies, expected 50 each", accepted.Count(), healthy.Count())
			}
			for i, request := range accepted.Requests() {
				if test.orderingKey != "" && !strings.Contains(string(request.Body), fmt.Sprintf(`"messageId":"%d"`, i)) {
					t.Fatalf("request %d is %s", i, request.Body)
				}
			}
		})
	}
}

func TestTargetThatAcceptsNothingIsNotAwaitedForever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replayer, _ := newReplayer(t, twoTargetRules)
		destinations, err := destination.NewPool(destination.Options{Deadline: deadline}).Open(replayer.Rules, nil)
		testkit.Must(t, err)
		throttle := throttle{destinations: destinations, printLine: func(string) {}, stalls: map[*rules.Target]*stall{}}
		target := replayer.Rules.Target("a")
		rejected := &delivery.Result{Target: target, Failure: &reason.Failure{Code: reason.Unavailable, Status: http.StatusTooManyRequests}}
		paused := &delivery.Result{Target: target, Failure: &reason.Failure{Code: reason.Unavailable, IsPaused: true}}
		expectRetry := func(description string, result *delivery.Result, expected bool) {
			if got := throttle.shouldRetry(result); got != expected {
				t.Errorf("%s: shouldRetry = %t, expected %t", description, got, expected)
			}
		}
		expectRetry("another transient failure", &delivery.Result{Target: target, Failure: reason.NewTransient("HTTP 500")}, false)
		expectRetry("the first 429", rejected, true)
		time.Sleep(maxStallDuration)
		for range maxStallFailures {
			expectRetry("an unsent copy", paused, true)
			expectRetry("a 429 after maxStallDuration", rejected, false)
		}
		expectRetry("an unsent copy after maxStallFailures", paused, false)
		expectRetry("a delivery", &delivery.Result{Target: target, Outcome: delivery.Delivered}, false)
		expectRetry("a 429 after a delivery", rejected, true)
	})
}

func TestInspectBoundsItsGroups(t *testing.T) {
	source := sourceFunc(func(_ context.Context, handle func(*Item) bool) {
		for i := range maxGroups + 5 {
			handle(&Item{Record: parked.Record{Message: auditRecord.Message, Target: strconv.Itoa(i)}})
		}
	})
	inspection, err := Inspect(t.Context(), &Reader{Source: source}, []string{"target"}, 0)
	if err != nil || len(inspection.Groups) != maxGroups || inspection.Ungrouped != 5 {
		t.Errorf("got %d groups, %d ungrouped and %v", len(inspection.Groups), inspection.Ungrouped, err)
	}
}

func TestParseEndpoint(t *testing.T) {
	for endpoint, expected := range map[string]origin{
		"https://a.example":                           {},
		"https://a.example/?topic=t":                  {},
		"https://a.example/routes":                    {},
		"https://a.example/topics/t?ordered=false":    {topic: "t"},
		"https://a.example/routes/a%2Fb":              {route: "a/b"},
		"https://a.example/function/routes/a?topic=t": {route: "a", topic: "t"},
	} {
		if got := parseEndpoint(endpoint); got != expected {
			t.Errorf("%s: got %+v, expected %+v", endpoint, got, expected)
		}
	}
}

func TestParseRateAndSince(t *testing.T) {
	for text, expected := range map[string]float64{"50/s": 50, "0.5/s": 0.5, "120/m": 2, "1800/h": 0.5, "5": 0, "0/s": 0, "-1/s": 0, "NaN/s": 0, "inf/s": 0, "5/d": 0} {
		if got, err := ParseRate(text); got != expected || (err != nil) != (expected == 0) {
			t.Errorf("ParseRate(%q) = %v, %v", text, got, err)
		}
	}
	now := time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC)
	for text, expectedAge := range map[string]time.Duration{
		"2h": 2 * time.Hour, "7d": 168 * time.Hour, "2027-01-31T12:00:00+01:00": time.Hour, "7": 0, "0d": 0, "-2h": 0, "2027-01-31": 0,
	} {
		if got, err := ParseSince(text, now); (err != nil) != (expectedAge == 0) || err == nil && now.Sub(got) != expectedAge {
			t.Errorf("ParseSince(%q) = %v, %v", text, got, err)
		}
	}
}

func BenchmarkReplay(b *testing.B) {
	for _, size := range []int{100, 1 << 10, 100 << 10, 10 << 20} {
		b.Run(fmt.Sprintf("%d bytes", size), func(b *testing.B) {
			replayer, _ := newReplayer(b, `routes: [{name: all, sql: 1=1, to: "-"}]`)
			reader := newNumberedReader(b.N, parked.Record{Message: message.New(make([]byte, size), nil)})
			b.SetBytes(int64(size))
			b.ResetTimer()
			runAndExpect(b.Context(), b, replayer, reader, map[Outcome]int{Delivered: b.N})
		})
	}
}
