package replay

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/grpc"

	"github.com/pushsieve/pushsieve/internal/delivery/parked"
	"github.com/pushsieve/pushsieve/internal/testkit"
	"github.com/pushsieve/pushsieve/message"
)

const testSubscription = "projects/p/subscriptions/dead"

// delayingSubscriber delays some pulls, before or after it leases their messages.
type delayingSubscriber struct {
	pubsubpb.SubscriberServer
	getDelays func(pullIndex int64) (before, after time.Duration)
	pullCount atomic.Int64
}

func (s *delayingSubscriber) Pull(ctx context.Context, request *pubsubpb.PullRequest) (*pubsubpb.PullResponse, error) {
	before, after := s.getDelays(s.pullCount.Add(1) - 1)
	time.Sleep(before)
	defer time.Sleep(after)
	return s.SubscriberServer.Pull(ctx, request)
}

func startPubSub(t *testing.T, messageCount int, getDelays func(int64) (before, after time.Duration)) *pstest.Server {
	const topic = "projects/p/topics/dead"
	fake := pstest.NewServer()
	t.Cleanup(func() { fake.Close() })
	_, err := fake.GServer.CreateTopic(t.Context(), &pubsubpb.Topic{Name: topic})
	testkit.Must(t, err)
	_, err = fake.GServer.CreateSubscription(t.Context(), &pubsubpb.Subscription{Name: testSubscription, Topic: topic, AckDeadlineSeconds: 60})
	testkit.Must(t, err)
	for i := range messageCount {
		fake.Publish(topic, []byte(strconv.Itoa(i)), nil)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	server := grpc.NewServer()
	pubsubpb.RegisterSubscriberServer(server, &delayingSubscriber{SubscriberServer: &fake.GServer, getDelays: getDelays})
	go func() { _ = server.Serve(listener) }() // it returns on Stop
	t.Cleanup(server.Stop)
	t.Setenv("PUBSUB_EMULATOR_HOST", listener.Addr().String())
	return fake
}

func TestSlowPullIsNotTakenForAnEmptySubscription(t *testing.T) {
	for name, test := range map[string]struct {
		messageCount  int
		pullIndex     int64 // -1 for all
		before, after time.Duration
	}{
		"the first pull":     {1, 0, time.Second, 0},
		"a later pull":       {maxPullMessages + 1, 1, time.Second, 0},
		"every pull":         {1, -1, 400 * time.Millisecond, 0},
		"the first response": {1, 0, 0, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			startPubSub(t, test.messageCount, func(pullIndex int64) (before, after time.Duration) {
				if pullIndex == test.pullIndex || test.pullIndex < 0 {
					return test.before, test.after
				}
				return 0, 0
			})
			inspection, err := Inspect(t.Context(), &Reader{Source: &Subscription{Name: testSubscription, Wait: 50 * time.Millisecond}}, nil, 0)
			if err != nil || inspection.Read != test.messageCount || inspection.Stopped != StopIdle {
				t.Errorf("got %+v and %v, expected %d messages", inspection.ReadSummary, err, test.messageCount)
			}
		})
	}
}

func TestLeasesOutlastASlowRunAndAreReleased(t *testing.T) {
	fake := startPubSub(t, 3, func(int64) (_, _ time.Duration) { return 0, 0 })
	subscription := &Subscription{Name: testSubscription, Wait: 100 * time.Millisecond, leaseDuration: 3 * time.Second, renewalInterval: 200 * time.Millisecond}
	_, err := subscription.Read(t.Context(), func(item *Item) bool {
		if string(item.Message.Body) == "0" {
			time.AfterFunc(4*time.Second, func() { item.finish(true) })
		} else {
			item.finish(false)
		}
		return true
	})
	testkit.Must(t, err)
	for _, m := range fake.Messages() {
		if isAcked := m.Acks > 0; m.Deliveries != 1 || isAcked != (string(m.Data) == "0") {
			t.Errorf("message %s has %d deliveries and %d acks", m.Data, m.Deliveries, m.Acks)
		}
	}
	response, err := fake.GServer.Pull(t.Context(), &pubsubpb.PullRequest{Subscription: testSubscription})
	if len(response.GetReceivedMessages()) != 2 {
		t.Errorf("the next pull returned %v and %v, expected 2 messages", response, err)
	}
}

// serve --subscription may have had ?route=, which Pub/Sub does not know.
func TestDeadLetterOfAPullSubscriptionIsNotSentToEveryRoute(t *testing.T) {
	startPubSub(t, 0, nil)
	record := parked.Record{IsPubSubDeadLetter: true, Message: &message.Message{Subscription: testSubscription}}
	const document = `routes: [{name: a, topic: dead, sql: 1=1, to: "-"}, {name: b, sql: %s, to: "https://example.com"}]`
	for _, c := range []struct {
		secondRule string
		anyRoute   bool
		expected   Outcome
	}{{"1=1", false, Failed}, {"1=1", true, Delivered}, {"kind = 'b'", false, Delivered}} {
		replayer, _ := newReplayer(t, fmt.Sprintf(document, c.secondRule))
		replayer.DryRun, replayer.AnyRoute = true, c.anyRoute
		runAndExpect(t.Context(), t, replayer, newNumberedReader(1, record), map[Outcome]int{c.expected: 1})
	}
}
