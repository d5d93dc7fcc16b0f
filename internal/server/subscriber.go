package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pushsieve/pushsieve/internal/gcp"
	"github.com/pushsieve/pushsieve/projection"
	"github.com/pushsieve/pushsieve/router"
)

const (
	describeTimeout = 30 * time.Second
	// StreamingPull reports a missing grant only after it has opened. A failure this soon is one of start-up.
	startupPeriod = 10 * time.Second
	// grantTimeout is how long a new worker pool waits for a grant that was made just before it was deployed.
	grantTimeout = 3 * time.Minute
	// maxLeaseExtension bounds how long a message stays leased to a process that has died.
	maxLeaseExtension = 30 * time.Second

	minReopenDelay, maxReopenDelay = time.Second, 30 * time.Second
)

// subscriber pulls from one subscription.
type subscriber struct {
	client     *pubsub.Client
	router     *router.Router
	configured router.Subscription

	hasReceived atomic.Bool
	workers     workerPool

	// Set by open.
	described      router.Subscription
	hasRetryPolicy bool
	handler        *router.PullHandler
}

// open completes the configured settings from Pub/Sub's description, where a grant allows that.
func (s *subscriber) open(ctx context.Context) (err error) {
	describeCtx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	description, err := s.client.SubscriptionAdminClient.GetSubscription(describeCtx, &pubsubpb.GetSubscriptionRequest{Subscription: s.configured.Name})
	described := s.configured
	switch topic := description.GetTopic(); {
	case status.Code(err) == codes.PermissionDenied: // roles/pubsub.subscriber does not include this call
		described = cmp.Or(s.described, s.configured)
	case err != nil:
		return err
	case description.GetPushConfig().GetPushEndpoint() != "":
		return errors.New("it is a push subscription: create a pull subscription on its topic, or remove its push endpoint")
	case !strings.Contains(topic, "/topics/"): // the topic was deleted
		described.IsUnordered = described.IsUnordered || !description.GetEnableMessageOrdering()
	case described.Topic != "" && path.Base(described.Topic) != path.Base(topic):
		return fmt.Errorf("it is on %s, but its topic parameter is %s", topic, described.Topic)
	default:
		described.Topic, described.IsUnordered = topic, described.IsUnordered || !description.GetEnableMessageOrdering()
	}
	s.hasRetryPolicy = description.GetRetryPolicy().GetMinimumBackoff().AsDuration() >= nackDelay
	if s.handler != nil && described == s.described {
		return nil // the handler may know of a retry topic that the rules no longer name
	}
	handler, err := s.router.NewPullHandler(ctx, described)
	if err == nil {
		s.handler, s.described = handler, described
	}
	return err
}

// run pulls until ctx ends. After start-up it outlasts any failure, so that the other subscriptions keep serving.
func (s *subscriber) run(ctx context.Context) error {
	startedAt := time.Now()
	attemptedAt, isStartup := startedAt, true
	err := s.receive(ctx)
	for delay := minReopenDelay; ctx.Err() == nil; delay = min(2*delay, maxReopenDelay) {
		if s.hasReceived.Swap(false) || time.Since(attemptedAt) > startupPeriod {
			isStartup, delay = false, minReopenDelay
		}
		mayAwaitGrant := status.Code(err) == codes.PermissionDenied && gcp.IsWorkerPool() && time.Since(startedAt) < grantTimeout
		if isStartup && !mayAwaitGrant {
			return s.explainError(err)
		}
		s.handler.RecordFailure(s.explainError(err))
		select {
		case <-ctx.Done():
		case attemptedAt = <-time.After(delay):
			if err = s.open(ctx); err == nil {
				err = s.receive(ctx)
			}
		}
	}
	return nil
}

// receive returns when the stream fails, or when ctx has ended and every ack and nack is sent.
func (s *subscriber) receive(ctx context.Context) error {
	s.router.Logger().Info("pulling", slog.String("subscription", s.described.Name), slog.String("topic", s.described.Topic))
	receiver := s.client.Subscriber(s.described.Name)
	settings := &receiver.ReceiveSettings // with ShutdownOptions, the client would drop its pending acks
	settings.MaxOutstandingMessages, settings.MaxOutstandingBytes = s.handler.FlowControl()
	settings.MaxDurationPerAckExtension = maxLeaseExtension

	pacer := nackPacer{isDisabled: s.hasRetryPolicy, maxHeldCount: settings.MaxOutstandingMessages / 4, maxHeldBytes: settings.MaxOutstandingBytes / 4}
	blocked := blockedKeys{timeout: s.router.Deadline() + nackDelay}
	return receiver.Receive(ctx, func(ctx context.Context, m *pubsub.Message) {
		if !s.hasReceived.Load() {
			s.hasReceived.Store(true)
		}
		isOrdered := m.OrderingKey != "" && !s.described.IsUnordered
		switch {
		case ctx.Err() != nil, isOrdered && !blocked.admit(m.OrderingKey, m.ID):
		case s.handle(m):
			m.Ack()
			pacer.recordAck()
			return
		case isOrdered:
			blocked.block(m.OrderingKey, m.ID)
		}
		pacer.nack(ctx, len(m.Data), m.Nack)
	})
}

func (s *subscriber) handle(m *pubsub.Message) (shouldAck bool) {
	s.workers.run(func() {
		pulled := projection.Pulled{Data: m.Data, Attributes: m.Attributes, ID: m.ID, OrderingKey: m.OrderingKey, PublishTime: m.PublishTime}
		if m.DeliveryAttempt != nil {
			pulled.DeliveryAttempt = *m.DeliveryAttempt
		}
		shouldAck = s.handler.Handle(&pulled)
	})
	return shouldAck
}

// explainError names the subscription and the remedy. It returns nil for nil.
func (s *subscriber) explainError(err error) error {
	var cause string
	switch status.Code(err) {
	case codes.OK:
		return nil
	case codes.NotFound:
		cause = "it does not exist: create it, or correct its name: "
	case codes.PermissionDenied:
		cause = "permission denied: grant roles/pubsub.subscriber on it to this process's account: "
	case codes.Unauthenticated:
		cause = "the credentials are invalid or have expired: "
	case codes.FailedPrecondition:
		cause = "it is detached, or is not a pull subscription: "
	}
	if errors.Is(err, context.DeadlineExceeded) || status.Code(err) == codes.DeadlineExceeded {
		cause = fmt.Sprintf("Pub/Sub did not respond within %v: ", describeTimeout)
	}
	return fmt.Errorf("subscription %s: %s%w", s.configured.Name, cause, err)
}
