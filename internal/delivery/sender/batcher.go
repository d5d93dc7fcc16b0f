package sender

import (
	"bytes"
	"context"
	"sync"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pushsieve/pushsieve/internal/delivery/reason"
)

const (
	// maxBatchDelay is how long a batch waits for the publish before it, and is small beside a round trip to Pub/Sub.
	maxBatchDelay = 2 * time.Millisecond
	// A batch is sent once it reaches either size. Both are well under Pub/Sub's limits of 1,000 messages and 10 MB.
	maxBatchMessages = 250
	maxBatchBytes    = 1 << 20
	// maxBatchedDataBytes is the largest payload for which sharing a call saves more than copying it costs.
	maxBatchedDataBytes = 64 << 10
)

type publishFunc func(context.Context, []*pubsubpb.PubsubMessage) error

// batcher shares calls among the concurrent publishes to one topic. A batch is sent at once if no call is
// in flight, and otherwise when one ends. The zero value is ready to use.
//
// pubsub.Publisher delays every batch by a timer, fails a whole batch for one
// invalid message, pauses an ordering key after that, and keeps sending after its callers have left.
type batcher struct {
	mu          sync.Mutex
	senderCount int
	open        *batch // the batch that is collecting messages, or nil
}

type batch struct {
	call      publishFunc
	messages  []*pubsubpb.PubsubMessage
	byteCount int
	timer     *time.Timer

	// ctx ends when the last member leaves.
	ctx         context.Context
	cancel      context.CancelFunc
	memberCount int

	done chan struct{}
	err  error // set before done is closed
}

// isRejection reports whether a topic found a message invalid, which fails every message of the call.
func isRejection(err error) bool { return status.Code(err) == codes.InvalidArgument }

// publish returns a rejection only if m itself is rejected. It keeps no reference to m's data.
func (b *batcher) publish(ctx context.Context, m *pubsubpb.PubsubMessage, call publishFunc) error {
	// The messages of one call must share their ordering key, and a subscription pushes one of each key at a time.
	if m.OrderingKey == "" && len(m.Data) <= maxBatchedDataBytes {
		joined := b.join(m, call)
		if err := b.wait(ctx, joined); !isRejection(err) || len(joined.messages) == 1 {
			return err
		}
	}
	return call(ctx, []*pubsubpb.PubsubMessage{m})
}

// join adds m to the open batch.
func (b *batcher) join(m *pubsubpb.PubsubMessage, call publishFunc) *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open == nil {
		b.open = b.newBatch(call)
	}
	joined := b.open
	m.Data = bytes.Clone(m.Data) // the call may outlast this member's request
	joined.messages = append(joined.messages, m)
	joined.memberCount++
	joined.byteCount += len(m.Data) + len(m.ProtoReflect().GetUnknown()) // its attributes, from encodeAttributes
	if len(joined.messages) >= maxBatchMessages || joined.byteCount >= maxBatchBytes {
		b.startSender(b.takeOpen())
	} else if b.senderCount == 0 {
		b.startSender(nil) // it takes the open batch once it runs
	}
	return joined
}

func (b *batcher) newBatch(call publishFunc) *batch {
	created := &batch{call: call, done: make(chan struct{})}
	created.ctx, created.cancel = context.WithCancel(context.Background())
	created.timer = time.AfterFunc(maxBatchDelay, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.open == created {
			b.startSender(b.takeOpen())
		}
	})
	return created
}

func (b *batcher) wait(ctx context.Context, joined *batch) error {
	select {
	case <-joined.done:
		return joined.err
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if joined.memberCount--; joined.memberCount == 0 {
		joined.cancel()
		if b.open == joined {
			b.takeOpen()
		}
	}
	return ctx.Err()
}

// takeOpen closes the open batch to new members and returns it, or nil. The caller holds b.mu.
func (b *batcher) takeOpen() *batch {
	taken := b.open
	if b.open = nil; taken != nil {
		taken.timer.Stop()
	}
	return taken
}

// startSender starts a goroutine that sends next, which may be nil, and then each open batch. The caller holds b.mu.
func (b *batcher) startSender(next *batch) {
	b.senderCount++
	go func() {
		if next == nil {
			next = b.takeNext()
		}
		for ; next != nil; next = b.takeNext() {
			next.send()
		}
	}()
}

// takeNext returns the batch to send next. If there is none, the calling sender must end.
func (b *batcher) takeNext() *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open == nil {
		b.senderCount--
	}
	return b.takeOpen()
}

// send runs outside any request, where a panic would end the process. It fails the batch's members instead.
func (b *batch) send() {
	defer close(b.done)
	defer b.cancel()
	defer func() {
		if value := recover(); value != nil {
			b.err = status.Error(codes.Internal, reason.FromPanic(value).Detail)
		}
	}()
	b.err = b.call(b.ctx, b.messages)
}
