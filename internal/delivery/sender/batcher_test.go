package sender

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
)

func TestBatcherDelaysNoLoneMessageAndSharesCallsInABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const roundTrip = 20 * time.Millisecond
		var (
			b          batcher
			mutex      sync.Mutex
			batchSizes []int
			publishes  sync.WaitGroup
		)
		publish := func(maxDuration time.Duration) {
			start := time.Now()
			err := b.publish(t.Context(), &pubsubpb.PubsubMessage{Data: []byte("x")}, func(_ context.Context, messages []*pubsubpb.PubsubMessage) error {
				time.Sleep(roundTrip)
				mutex.Lock()
				defer mutex.Unlock()
				batchSizes = append(batchSizes, len(messages))
				return nil
			})
			if elapsed := time.Since(start); err != nil || elapsed > maxDuration {
				t.Errorf("publish returned %v after %v, expected nil within %v", err, elapsed, maxDuration)
			}
		}
		publish(roundTrip)
		for range maxBatchMessages + 11 {
			publishes.Go(func() { publish(roundTrip + maxBatchDelay) })
		}
		publishes.Wait()
		publish(roundTrip)
		messageCount := 0
		for _, size := range batchSizes {
			messageCount += size
		}
		// The burst needs at most three calls: the first to be sent, a full one, and the rest.
		if len(batchSizes) > 2+3 || slices.Max(batchSizes) > maxBatchMessages || messageCount != 2+maxBatchMessages+11 {
			t.Errorf("the calls had %v messages", batchSizes)
		}
	})
}

func TestBatcherCancelsACallOnceEveryMemberHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b batcher
		var publishes sync.WaitGroup
		for i := range 5 {
			publishes.Go(func() {
				timeout := time.Duration(i+1) * time.Second
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()
				start := time.Now()
				err := b.publish(ctx, new(pubsubpb.PubsubMessage), func(ctx context.Context, _ []*pubsubpb.PubsubMessage) error {
					<-ctx.Done()
					return ctx.Err()
				})
				if err == nil || time.Since(start) != timeout {
					t.Errorf("publish returned %v after %v, expected an error after %v", err, time.Since(start), timeout)
				}
			})
		}
		publishes.Wait()
		if synctest.Wait(); b.senderCount != 0 {
			t.Errorf("%d calls are still in flight", b.senderCount)
		}
	})
}

func TestBatcherFailsAPublishThatPanicsAndKeepsSending(t *testing.T) {
	var b batcher
	err := b.publish(t.Context(), new(pubsubpb.PubsubMessage), func(context.Context, []*pubsubpb.PubsubMessage) error { panic("injected") })
	if err == nil || isRejection(err) {
		t.Errorf("publish returned %v, expected a transient error", err)
	}
	if err := b.publish(t.Context(), new(pubsubpb.PubsubMessage), func(context.Context, []*pubsubpb.PubsubMessage) error { return nil }); err != nil {
		t.Errorf("the next publish returned %v, expected nil", err)
	}
}
