package replay

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pushsieve/pushsieve/internal/delivery/parked"
	"github.com/pushsieve/pushsieve/internal/gcp"
	"github.com/pushsieve/pushsieve/internal/lazyregexp"
	"github.com/pushsieve/pushsieve/projection"
)

const (
	maxPullMessages = 250
	// callTimeout bounds every call to Pub/Sub but a long poll.
	callTimeout     = 30 * time.Second
	maxPollDuration = 5 * time.Second
	// firstWaitFactor multiplies Subscription.Wait until the first message: an idle subscription is slow to start.
	firstWaitFactor = 3
	// emptyPullDelay separates pulls that return no message.
	emptyPullDelay = 100 * time.Millisecond
)

var subscriptionPattern = lazyregexp.New(`^projects/[^/\s]+/subscriptions/[^/\s]+$`)

// IsSubscription reports whether name is projects/P/subscriptions/S.
func IsSubscription(name string) bool { return subscriptionPattern.Get().MatchString(name) }

func newPubSubClient(ctx context.Context, subscription string) (*pubsub.Client, error) {
	return pubsub.NewClient(context.WithoutCancel(ctx), strings.Split(subscription, "/")[1], gcp.ListClientOptions()...)
}

// Subscription is the Source for a pull subscription.
type Subscription struct {
	Name string
	// Wait is the time without a new message after which reading stops.
	Wait time.Duration
	// OnBadRecord is called for each record that cannot be decoded, which stays on the subscription.
	OnBadRecord func(error)

	// The defaults of these two are replaced in tests.
	leaseDuration, renewalInterval time.Duration
}

// subscriptionScan is the state of one call of Subscription.Read.
type subscriptionScan struct {
	*Subscription
	client *pubsub.Client
	leases *leaseManager
	// startedAt excludes later messages, or a busy audit topic would never let the scan end.
	startedAt time.Time
}

// Read passes each message that was published before the call to handle, once. It returns when all of those
// items have finished: it has then acknowledged the ones that asked for it, and nacked all others.
func (s *Subscription) Read(ctx context.Context, handle func(*Item) bool) (_ StopReason, err error) {
	scan := &subscriptionScan{Subscription: s, startedAt: time.Now()}
	if scan.client, err = newPubSubClient(ctx, s.Name); err != nil {
		return StopError, err
	}
	defer scan.client.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if scan.leases, err = startLeaseManager(scan.client, s, cancel); err != nil {
		return StopError, err
	}
	err = scan.run(ctx, handle)
	return StopIdle, errors.Join(err, scan.leases.close())
}

// run alternates between two kinds of pull. An immediate one has a long timeout, so latency is never
// taken for an empty subscription. A long poll follows if that returns nothing, as it may despite a backlog.
func (s *subscriptionScan) run(ctx context.Context, handle func(*Item) bool) error {
	// The server can go on leasing messages to a cancelled pull, so an interrupt lets a long poll reach its deadline.
	pullCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(maxPollDuration, cancel) })()

	for wait := firstWaitFactor * s.Wait; ctx.Err() == nil; {
		remaining := wait - s.leases.getIdleDuration()
		messages, err := s.pull(pullCtx, callTimeout, true)
		if err == nil && len(messages) == 0 && ctx.Err() == nil {
			if remaining <= 0 {
				return nil
			}
			messages, err = s.pull(pullCtx, min(max(remaining, emptyPullDelay), maxPollDuration), false)
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
		for _, pulled := range messages {
			if wait = s.Wait; ctx.Err() != nil || !s.handleMessage(pulled, handle) {
				return nil
			}
		}
	}
	return nil
}

// pull leases all that it receives, and returns the messages that the scan has yet to handle.
func (s *subscriptionScan) pull(ctx context.Context, timeout time.Duration, returnImmediately bool) ([]*pubsubpb.PubsubMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	//nolint:staticcheck // a long poll cannot tell an empty subscription from a slow one
	request := &pubsubpb.PullRequest{Subscription: s.Name, MaxMessages: maxPullMessages, ReturnImmediately: returnImmediately}
	response, err := s.client.SubscriptionAdminClient.Pull(ctx, request)
	isTimeout := err != nil && (ctx.Err() != nil || status.Code(err) == codes.DeadlineExceeded)
	switch {
	case isTimeout && returnImmediately:
		return nil, fmt.Errorf("pulling from %s: no response within %v: %w", s.Name, timeout, err)
	case err != nil && !isTimeout:
		return nil, fmt.Errorf("pulling from %s: %w", s.Name, err)
	case len(response.GetReceivedMessages()) == 0:
		time.Sleep(emptyPullDelay)
		return nil, nil
	}
	return s.leases.add(response.GetReceivedMessages(), s.startedAt)
}

func (s *subscriptionScan) handleMessage(pulled *pubsubpb.PubsubMessage, handle func(*Item) bool) bool {
	item := &Item{onFinish: s.leases.begin(pulled.GetMessageId())}
	recordMessage := new(projection.Reader).ReadPulled(projection.Pulled{
		Data: pulled.GetData(), Attributes: pulled.GetAttributes(), ID: pulled.GetMessageId(),
		OrderingKey: pulled.GetOrderingKey(), PublishTime: pulled.GetPublishTime().AsTime(),
	})
	var err error
	if item.Record, err = parked.Decode(recordMessage); err != nil {
		item.finish(false)
		s.OnBadRecord(fmt.Errorf("record %s: %w", pulled.GetMessageId(), err))
		return true
	}
	return handle(item)
}
