package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pushsieve/pushsieve/bench/internal/relay"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// The fake has one subscription and one topic.
const (
	Subscription = "projects/bench/subscriptions/orders"
	Topic        = "projects/bench/topics/output"
)

// The most that one StreamingPull response holds, and that is unacknowledged at once.
const (
	maxResponseMessages, maxResponseBytes       = 100, workload.MB
	maxOutstandingMessages, maxOutstandingBytes = 1000, 40 * workload.MB
)

// PubSub is a fake Pub/Sub server that serves a workload by StreamingPull and records what is published.
// It costs far less than Google's emulator, which would saturate the load's core.
type PubSub struct {
	pubsubpb.UnimplementedSubscriberServer
	pubsubpb.UnimplementedPublisherServer
	// Address is the value for PUBSUB_EMULATOR_HOST.
	Address string

	server    *grpc.Server
	spec      workload.Spec
	messages  []*pubsubpb.PubsubMessage // the cycle of messages, without ids
	responses chan *pubsubpb.StreamingPullResponse
	ackCounts chan int // how many messages each call acknowledged, or -1 for a nack
	next      int

	mu        sync.Mutex
	published []int
}

// NewPubSub starts the server on loopback.
func NewPubSub(spec workload.Spec) (*PubSub, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &PubSub{
		Address: listener.Addr().String(), spec: spec, server: grpc.NewServer(grpc.MaxRecvMsgSize(32 << 20)),
		responses: make(chan *pubsubpb.StreamingPullResponse, maxOutstandingMessages), ackCounts: make(chan int, maxOutstandingMessages),
	}
	pubsubpb.RegisterSubscriberServer(p.server, p)
	pubsubpb.RegisterPublisherServer(p.server, p)
	go func() { _ = p.server.Serve(listener) }() // a failure shows as missing acknowledgements
	return p, nil
}

// Close stops the server.
func (p *PubSub) Close() { p.server.Stop() }

// Saturate delivers a full flow-control window at a time, and waits for its acknowledgements.
func (p *PubSub) Saturate(limit Limit) (Run, error) {
	if p.messages == nil {
		p.messages = convertMessages(p.spec.Messages())
	}
	run, start := Run{First: p.next}, time.Now()
	windowSize := min(maxOutstandingMessages, max(int(maxOutstandingBytes/p.spec.Size)/workload.Block, 1)*workload.Block)
	responseSize := min(maxResponseMessages, max(int(maxResponseBytes/p.spec.Size), 1))
	for p.next == run.First || !limit.IsReached(p.next-run.First, start) {
		for end := p.next + windowSize; p.next < end; {
			p.responses <- p.newResponse(min(responseSize, end-p.next))
		}
		if err := p.waitForAcks(windowSize); err != nil {
			return run, err
		}
	}
	run.End, run.Elapsed = p.next, time.Since(start)
	return run, nil
}

func convertMessages(messages []workload.Message) (converted []*pubsubpb.PubsubMessage) {
	for _, m := range messages {
		attributes := m.MapAttributes()
		if m.ShouldMatch {
			attributes[relay.ForwardHeader] = "1"
		}
		converted = append(converted, &pubsubpb.PubsubMessage{Data: []byte(m.Payload), Attributes: attributes})
	}
	return converted
}

func (p *PubSub) newResponse(messageCount int) *pubsubpb.StreamingPullResponse {
	response, now := new(pubsubpb.StreamingPullResponse), timestamppb.Now()
	for range messageCount {
		m := p.messages[p.next%len(p.messages)]
		response.ReceivedMessages = append(response.ReceivedMessages, &pubsubpb.ReceivedMessage{
			AckId:   fmt.Sprintf("%0176d", p.next), // as long as Pub/Sub's
			Message: &pubsubpb.PubsubMessage{Data: m.Data, Attributes: m.Attributes, MessageId: workload.FormatID(p.next), PublishTime: now},
		})
		p.next++
	}
	return response
}

func (p *PubSub) waitForAcks(pendingCount int) error {
	for pendingCount > 0 {
		select {
		case count := <-p.ackCounts:
			if count < 0 {
				return errors.New("a message was nacked")
			}
			pendingCount -= count
		case <-time.After(responseTimeout):
			return fmt.Errorf("%d messages were not acknowledged within %v", pendingCount, responseTimeout)
		}
	}
	return nil
}

// StreamingPull implements pubsubpb.SubscriberServer.
func (p *PubSub) StreamingPull(stream pubsubpb.Subscriber_StreamingPullServer) error {
	go func() {
		for _, err := stream.Recv(); err == nil; _, err = stream.Recv() { // the client acknowledges by unary calls
		}
	}()
	for {
		select {
		case response := <-p.responses:
			if err := stream.Send(response); err != nil {
				return err
			}
		case <-stream.Context().Done():
			return nil
		}
	}
}

// GetSubscription implements pubsubpb.SubscriberServer.
func (p *PubSub) GetSubscription(context.Context, *pubsubpb.GetSubscriptionRequest) (*pubsubpb.Subscription, error) {
	return &pubsubpb.Subscription{Name: Subscription, Topic: "projects/bench/topics/orders", AckDeadlineSeconds: 60}, nil
}

// Acknowledge implements pubsubpb.SubscriberServer.
func (p *PubSub) Acknowledge(_ context.Context, request *pubsubpb.AcknowledgeRequest) (*emptypb.Empty, error) {
	p.ackCounts <- len(request.GetAckIds())
	return new(emptypb.Empty), nil
}

// ModifyAckDeadline implements pubsubpb.SubscriberServer.
func (p *PubSub) ModifyAckDeadline(_ context.Context, request *pubsubpb.ModifyAckDeadlineRequest) (*emptypb.Empty, error) {
	if request.GetAckDeadlineSeconds() == 0 {
		p.ackCounts <- -1
	}
	return new(emptypb.Empty), nil
}

// Publish implements pubsubpb.PublisherServer. It takes the original's id from a parked record, or from the attribute original_id.
func (p *PubSub) Publish(_ context.Context, request *pubsubpb.PublishRequest) (*pubsubpb.PublishResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	response := new(pubsubpb.PublishResponse)
	for _, m := range request.GetMessages() {
		number, _ := workload.FindID([]byte(cmp.Or(m.GetAttributes()["pushsieve-id"], m.GetAttributes()["original_id"])))
		p.published = append(p.published, number)
		response.MessageIds = append(response.MessageIds, strconv.Itoa(number))
	}
	return response, nil
}

// CheckPublished returns an error unless, since the last call, the topic got exactly the expected messages from first up to end.
func (p *PubSub) CheckPublished(first, end int, isExpected func(number int) bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer func() { p.published = p.published[:0] }()
	if err := workload.Check(p.published, first, end, isExpected); err != nil {
		return fmt.Errorf("on the topic, %w", err)
	}
	return nil
}
