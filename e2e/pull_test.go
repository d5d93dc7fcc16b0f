package e2e

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pushsieve/pushsieve/internal/testkit"
)

// pullFixture is a source subscription, a retry subscription that nothing publishes to, and a record of what was parked.
type pullFixture struct {
	in, retry *subscription
	env       []string

	mu     sync.Mutex
	parked []message
}

// newPullFixture calls prepare, unless it is nil, before the fake starts to read the settings.
func newPullFixture(t *testing.T, prepare func(*pullSettings)) *pullFixture {
	f := &pullFixture{in: newSubscription("in", nil), retry: newSubscription("retry", nil)}
	f.in.pull = pullSettings{description: &pubsubpb.Subscription{Topic: "projects/test/topics/orders"}, streamErrors: make(chan error, 1)}
	f.retry.pull.description = &pubsubpb.Subscription{Topic: "projects/test/topics/retry"}
	if prepare != nil {
		prepare(&f.in.pull)
	}
	f.env = serveTopics(t, func(_ context.Context, _ string, batch []message) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.parked = append(f.parked, batch...)
		return nil
	}, f.in, f.retry)
	return f
}

func (f *pullFixture) getParked() []message {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.parked)
}

// addInOrder returns once a stream has taken the messages.
func (s *subscription) addInOrder(count int, kind, orderingKey string) {
	for n := range count {
		s.unacked.Add(1)
		id := kind + strconv.Itoa(n)
		s.ready <- pendingPush{message: message{ID: id, Attributes: attributes{"name": id, "kind": kind}, Data: []byte("{}"), OrderingKey: orderingKey}}
	}
}

func (s *subscription) waitForAcks(t *testing.T) {
	t.Helper()
	testkit.WaitUntil(t, testTimeout, "every message on "+s.name+" to be acknowledged", func() bool { return s.unacked.Load() == 0 })
}

func waitForLog(t *testing.T, server *testkit.Server, text string) {
	t.Helper()
	testkit.WaitUntil(t, testTimeout, "the log to contain "+text, func() bool { return strings.Contains(server.Logs(), text) })
}

func writeTwoTargetRules(t *testing.T, slowURL, fastURL string, maxConcurrency int) string {
	return writeTempFile(t, fmt.Sprintf(`
retry: projects/test/topics/retry
targets:
  slow: {url: %q, max_concurrency: %d}
routes:
  - {name: slow, sql: "kind = 'slow' AND relay.topic = 'orders'", to: slow}
  - {name: fast, sql: "kind = 'fast'", to: %q}
`, slowURL, maxConcurrency, fastURL))
}

func TestPull(t *testing.T) {
	subtests{
		"a record is obeyed only from a retry subscription": testPulledRecords,
		"a pull and a push have one idempotency key":        testPulledKeyEqualsPushed,
		"a nack with no retry policy is delayed":            testNackDelay,
		"no message overtakes a failed one of its key":      testPulledOrder,
		"a backlog waits for a slow target":                 testBacklogWaits,
		"a hung target leaves the window to others":         testHungTargetOverflows,
		"SIGTERM sends the pending acks":                    testPullDrain,
		"a later failure is reported and retried":           testLaterStreamFailure,
		"a worker pool waits for a new grant":               testWorkerPoolAwaitsGrant,
		"the function refuses to pull":                      testFunctionRefusesPull,
		"start-up errors name the cause":                    testPullStartupErrors,
	}.runConcurrently(t)
}

func testPulledRecords(t *testing.T) {
	f, slow, fast := newPullFixture(t, nil), testkit.NewReceiver(t), testkit.NewReceiver(t)
	slow.SetStatus(http.StatusInternalServerError)
	server := testkit.Serve(t, append(f.env, "PUSHSIEVE_SUBSCRIPTION="+f.in.getFullName()+" "+f.retry.getFullName()),
		"--rules", writeTwoTargetRules(t, slow.URL, fast.URL, 10))
	f.in.addInOrder(1, "slow", "key-on-an-unordered-subscription")
	f.in.waitForAcks(t)
	slow.SetHandler(nil)

	record := f.getParked()[0]
	record.Attributes["kind"] = "other"
	f.in.add(t.Context(), record)
	waitForMetric(t, server, formatOutcomeSeries("unmatched"), 1)
	f.retry.add(t.Context(), record)
	f.retry.waitForAcks(t)
	if slow.Count() != 2 {
		t.Errorf("the target got %d requests, expected the failed one and its retry", slow.Count())
	}
}

func testPulledKeyEqualsPushed(t *testing.T) {
	f, receiver := newPullFixture(t, func(s *pullSettings) { s.description = nil }), testkit.NewReceiver(t)
	server := testkit.Serve(t, f.env, "--sql", "relay.topic = 'orders'", "--to", receiver.URL, "--subscription", f.in.getFullName()+"?topic=orders")
	m := message{ID: "1", Attributes: attributes{"name": "a"}, Data: []byte("{}")}
	f.in.add(t.Context(), m)
	f.in.waitForAcks(t)
	newTestClient(t, http1).post(t.Context(), server.URL+"/topics/orders", m.pushBody(f.in.name))
	requests := receiver.Requests()
	if len(requests) != 2 {
		t.Fatalf("the target got %d requests, expected 2", len(requests))
	}
	if pulled, pushed := requests[0].Header.Get("Idempotency-Key"), requests[1].Header.Get("Idempotency-Key"); pulled == "" || pulled != pushed {
		t.Errorf("the key is %q by pull and %q by push", pulled, pushed)
	}
}

func testNackDelay(t *testing.T) {
	f, receiver := newPullFixture(t, nil), testkit.NewReceiver(t)
	receiver.SetStatus(http.StatusInternalServerError)
	testkit.Serve(t, f.env, "--sql", "1=1", "--to", receiver.URL, "--subscription", f.in.getFullName())
	start := time.Now()
	f.in.addInOrder(1, "failing", "")
	testkit.WaitUntil(t, testTimeout, "two nacks", func() bool { return f.in.nacks.Load() >= 2 })
	if elapsed := time.Since(start); elapsed < 2*time.Second {
		t.Errorf("two nacks took %v, expected 1 s or more for each", elapsed)
	}
}

func testPulledOrder(t *testing.T) {
	f, slow := newPullFixture(t, func(s *pullSettings) { s.description.EnableMessageOrdering = true }), testkit.NewReceiver(t)
	slow.SetHandler(func(w http.ResponseWriter, _ *http.Request) {
		if slow.Count() == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	testkit.Serve(t, f.env, "--rules", writeTwoTargetRules(t, slow.URL, slow.URL+"/fast", 10), "--subscription", f.in.getFullName())
	f.in.addInOrder(2, "slow", "key")
	f.in.waitForAcks(t)
	var names []string
	for _, request := range slow.Requests() {
		names = append(names, decodeEnvelope(t, request.Body).name())
	}
	if expected := []string{"slow0", "slow0", "slow1"}; !slices.Equal(names, expected) || len(f.getParked()) > 0 {
		t.Errorf("the target got %q and %d were parked, expected %q and none", names, len(f.getParked()), expected)
	}
}

// The last copies wait longer than the deadline, for a target that a push would call stalled.
func testBacklogWaits(t *testing.T) {
	f, slow := newPullFixture(t, nil), testkit.NewReceiver(t)
	slow.SetHandler(func(http.ResponseWriter, *http.Request) { time.Sleep(1100 * time.Millisecond) })
	testkit.Serve(t, f.env, "--rules", writeTwoTargetRules(t, slow.URL, slow.URL+"/fast", 4), "--deadline", "5s", "--subscription", f.in.getFullName())
	f.in.addInOrder(20, "slow", "")
	f.in.waitForAcks(t)
	if slow.Count() != 20 || len(f.getParked()) > 0 || f.in.nacks.Load() > 0 {
		t.Errorf("%d sent, %d parked and %d nacked, expected 20 sent", slow.Count(), len(f.getParked()), f.in.nacks.Load())
	}
}

func testHungTargetOverflows(t *testing.T) {
	f, slow, fast := newPullFixture(t, nil), testkit.NewReceiver(t), testkit.NewReceiver(t)
	var hasFailed atomic.Bool
	slow.SetHandler(func(w http.ResponseWriter, r *http.Request) {
		testkit.Hang(w, r)
		hasFailed.Store(true)
	})
	testkit.Serve(t, f.env, "--rules", writeTwoTargetRules(t, slow.URL, fast.URL, 10), "--deadline", "18s",
		"--subscription", f.in.getFullName(), "--subscription", f.retry.getFullName())
	f.in.addInOrder(1100, "slow", "") // the window holds 1,000
	f.in.addInOrder(10, "fast", "")
	testkit.WaitUntil(t, testTimeout, "the fast target's messages", func() bool { return fast.Count() == 10 })
	if hasFailed.Load() {
		t.Error("the fast target waited until a send to the hung one had timed out")
	}
}

func testPullDrain(t *testing.T) {
	f, receiver := newPullFixture(t, nil), testkit.NewReceiver(t)
	release := make(chan struct{})
	receiver.SetHandler(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	server := testkit.Serve(t, f.env, "--sql", "1=1", "--to", receiver.URL, "--subscription", f.in.getFullName())
	f.in.addInOrder(20, "in-flight", "")
	testkit.WaitUntil(t, testTimeout, "the sends", func() bool { return receiver.Count() == 20 })
	server.Signal(syscall.SIGTERM)
	waitForLog(t, server, "stopping")
	close(release)
	testkit.Must(t, server.Wait())
	if unacked := f.in.unacked.Load(); unacked != 0 {
		t.Errorf("%d messages were not acknowledged\n%s", unacked, server.Logs())
	}
}

func testLaterStreamFailure(t *testing.T) {
	f, collector := newPullFixture(t, nil), testkit.NewReceiver(t)
	env := append(f.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_METRIC_EXPORT_INTERVAL=1")
	server := testkit.Serve(t, env, "--sql", "1=1", "--to", "-", "--subscription", f.in.getFullName())
	f.in.addInOrder(1, "before", "")
	f.in.waitForAcks(t)
	f.in.pull.streamErrors <- status.Error(codes.PermissionDenied, "revoked")
	waitForLog(t, server, "grant roles/pubsub.subscriber")
	testkit.ExpectContains(t, testkit.Get(t, server.URL+"/metrics"), `pushsieve_pull_failures_total{subscription="projects/test/subscriptions/in"} 1`)
	testkit.WaitUntil(t, testTimeout, "the failure to be exported with no further message", func() bool {
		return slices.ContainsFunc(collector.Requests(), func(r testkit.Request) bool { return bytes.Contains(r.Body, []byte("pull_failures_total")) })
	})
	f.in.addInOrder(1, "after", "")
	f.in.waitForAcks(t)
}

func testWorkerPoolAwaitsGrant(t *testing.T) {
	f := newPullFixture(t, nil)
	f.in.pull.streamErrors <- status.Error(codes.PermissionDenied, "not yet")
	server := testkit.Serve(t, append(f.env, "CLOUD_RUN_WORKER_POOL=pool"), "--sql", "1=1", "--to", "-", "--subscription", f.in.getFullName())
	waitForLog(t, server, "grant roles/pubsub.subscriber")
	f.in.addInOrder(1, "after", "")
	f.in.waitForAcks(t)
}

func testFunctionRefusesPull(t *testing.T) {
	env := []string{functionTarget, "PUSHSIEVE_SQL=1=1", "PUSHSIEVE_TO=-", "PUSHSIEVE_SUBSCRIPTION=projects/test/subscriptions/in"}
	_, stderr := runCommand(t, 2, env, testExecutable(t))
	testkit.ExpectContains(t, stderr, "PUSHSIEVE_SUBSCRIPTION")
}

func testPullStartupErrors(t *testing.T) {
	const in = "projects/test/subscriptions/in"
	workerPool := []string{"CLOUD_RUN_WORKER_POOL=pool"}
	queueRules := writeTempFile(t, `{dead_letter: "-", routes: [{name: a, sql: 1=1, to: a}], targets: {a: {url: "https://a.example.com", queue: projects/p/locations/l/queues/q}}}`)
	for expected, c := range map[string]struct {
		subscription string
		env, args    []string
		prepare      func(*pullSettings)
	}{
		"expected projects/PROJECT/subscriptions/": {subscription: "orders"},
		`unknown parameter "topc"`:                 {subscription: in + "?topc=a"},
		"named twice":                              {subscription: in + " " + in + "?ordered=false"},
		"missing: it does not exist":               {subscription: "projects/test/subscriptions/missing"},
		"it is on projects/test/topics/orders":     {subscription: in + "?topic=stock"},
		`no route "b"`:                             {subscription: in + "?route=b"},
		"it is a push subscription": {subscription: in, prepare: func(s *pullSettings) {
			s.description.PushConfig = &pubsubpb.PushConfig{PushEndpoint: "https://example.com"}
		}},
		"grant roles/pubsub.subscriber": {subscription: in, prepare: func(s *pullSettings) {
			s.description = nil
			s.streamErrors <- status.Error(codes.PermissionDenied, "denied")
		}},
		"may be a retry topic":          {subscription: in, env: []string{"PUSHSIEVE_RETRY=projects/test/topics/retry"}, prepare: func(s *pullSettings) { s.description = nil }},
		"on Cloud Run a file is memory": {subscription: in, env: workerPool, args: []string{"--sql", "1=1", "--to", "file:" + t.TempDir() + "/out"}},
		"a worker pool has no URL":      {subscription: in, env: workerPool, args: []string{"--rules", queueRules}},
		"set --subscription":            {env: workerPool},
	} {
		f := newPullFixture(t, c.prepare)
		if c.args == nil {
			c.args = []string{"--sql", "1=1", "--to", "-"}
		}
		env := slices.Concat(f.env, c.env, []string{"PUSHSIEVE_SUBSCRIPTION=" + c.subscription})
		_, stderr := runCommand(t, 2, env, testkit.Binary(t), append([]string{"serve", "--listen", "127.0.0.1:0"}, c.args...)...)
		testkit.ExpectContains(t, stderr, expected)
	}
}

// testRoutingByPull is the main job: matches are delivered, by retry if need be, and the rest is audited.
func testRoutingByPull(t *testing.T, e *emulator) {
	receiver, topic, auditTopic, retryTopic := testkit.NewReceiver(t), e.newTopic(t), e.newTopic(t), e.newTopic(t)
	receiver.SetHandler(func(w http.ResponseWriter, _ *http.Request) {
		if receiver.Count() <= 2 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	audit := e.subscribe(t, pullSubscription(auditTopic))
	server := testkit.Serve(t, e.env, "--filter", "attributes:site", "--to", receiver.URL, "--audit", auditTopic, "--retry", retryTopic,
		"--subscription", e.subscribe(t, pullSubscription(topic)), "--subscription", e.subscribe(t, pullSubscription(retryTopic)))
	sent := buildRoutingSamples()
	e.publish(t, topic, sent)
	matches := slices.DeleteFunc(slices.Clone(sent), func(m message) bool { return m.Attributes["site"] == "" })
	misses := slices.DeleteFunc(sent, func(m message) bool { return m.Attributes["site"] != "" })

	waitForMetric(t, server, formatOutcomeSeries("retrying"), 1)
	waitForMetric(t, server, formatOutcomeSeries("delivered"), len(matches))
	copies := map[string]message{}
	for _, request := range receiver.Requests()[1:] {
		m := decodeEnvelope(t, request.Body)
		testkit.ExpectSameElements(t, "relay.topic", []string{m.Attributes["relay.topic"]}, path.Base(topic))
		delete(m.Attributes, "relay.topic")
		copies[m.ID] = m
	}
	expectIntact(t, "delivered", slices.Collect(maps.Values(copies)), matches, true)
	records := e.peek(t, audit, len(misses))
	for i, record := range records {
		delete(record.Attributes, "relay.topic")
		records[i].ID = record.Attributes["pushsieve-id"]
	}
	expectIntact(t, "audited", records, misses, true)
}
