package server

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/pubsub/v2"

	"github.com/pushsieve/pushsieve/internal/testkit"
	"github.com/pushsieve/pushsieve/router"
)

func TestNackPacer(t *testing.T) {
	for name, c := range map[string]struct {
		isDisabled, isStopped         bool
		ackCount, expectedImmediately int64
	}{
		"every nack is delayed while nothing succeeds":   {},
		"each ack allows one nack past the limit":        {ackCount: 3, expectedImmediately: 3},
		"a long run of acks allows only a bounded burst": {ackCount: 1000, expectedImmediately: 5},
		"a retry policy makes the delay needless":        {isDisabled: true, expectedImmediately: 20},
		"a shutdown ends the delay":                      {isStopped: true, expectedImmediately: 20},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				pacer := nackPacer{isDisabled: c.isDisabled, maxHeldCount: 5, maxHeldBytes: 1000}
				for range c.ackCount {
					pacer.recordAck()
				}
				var nackCount atomic.Int64
				for range 20 {
					pacer.nack(ctx, 1, func() { nackCount.Add(1) })
				}
				if c.isStopped {
					stop()
				}
				time.Sleep(nackDelay - time.Millisecond)
				immediateCount := nackCount.Load()
				time.Sleep(2 * time.Millisecond)
				if immediateCount != c.expectedImmediately || nackCount.Load() != 20 {
					t.Errorf("%d nacks at once and %d in all, expected %d and 20", immediateCount, nackCount.Load(), c.expectedImmediately)
				}
			})
		})
	}
}

func TestBlockedKeyAdmitsOnlyTheFailedMessageUntilItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		blocked := blockedKeys{timeout: 10 * time.Second}
		expectAdmitted := func(key, id string, expected bool) {
			t.Helper()
			if blocked.admit(key, id) != expected {
				t.Errorf("admit(%q, %q) is not %v", key, id, expected)
			}
		}
		blocked.block("a", "1")
		expectAdmitted("a", "2", false)
		expectAdmitted("b", "3", true)
		time.Sleep(6 * time.Second)
		expectAdmitted("a", "1", true)
		blocked.block("a", "1")
		time.Sleep(6 * time.Second) // past the first block's timeout
		expectAdmitted("a", "2", false)
		time.Sleep(5 * time.Second)
		expectAdmitted("a", "2", true)
	})
}

// BenchmarkPulledNonMatch starts a goroutine for each message, as the client does.
func BenchmarkPulledNonMatch(b *testing.B) {
	for _, size := range []int{100, 1000, 100_000, 10_000_000} {
		for name, rule := range map[string]string{"attribute": "region = 'us'", "payload": "data.total > 900"} {
			b.Run(fmt.Sprintf("%dB/%s", size, name), func(b *testing.B) {
				rt, err := router.New(b.Context(), router.Config{SQL: rule, To: []string{"-"}, Stderr: io.Discard})
				testkit.Must(b, err)
				defer rt.Close()
				handler, err := rt.NewPullHandler(b.Context(), router.Subscription{Name: "projects/p/subscriptions/s", Topic: "orders"})
				testkit.Must(b, err)
				s := subscriber{handler: handler}
				m := &pubsub.Message{
					ID: "1", PublishTime: time.Now(), Data: fmt.Appendf(nil, `{"note":"%s","total":1}`, strings.Repeat("x", size-21)),
					Attributes: map[string]string{"region": "eu", "tenant": "acme", "kind": "order", "version": "2", "source": "web", "tier": "gold"},
				}
				b.ReportAllocs()
				var running sync.WaitGroup
				for b.Loop() {
					running.Go(func() {
						if !s.handle(m) {
							b.Error("the message was nacked")
						}
					})
					running.Wait()
				}
			})
		}
	}
}
