package destination

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/delivery/sender"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/message"
)

// failingSender fails transiently after its delay, or when ctx ends.
type failingSender struct{ delay time.Duration }

func (s failingSender) Send(ctx context.Context, _ sender.Outgoing) sender.Response {
	select {
	case <-time.After(s.delay):
	case <-ctx.Done():
	}
	return sender.Response{Failure: reason.NewTransient("failed")}
}

func TestOnlyWaitingOpensTheBreaker(t *testing.T) {
	const workTimeout = 7 * time.Second
	for _, test := range []struct {
		name                             string
		delay, timeout, remainingTimeout time.Duration
		isOpen                           bool
	}{
		{"a prompt failure", 100 * time.Millisecond, 0, workTimeout, false},
		{"a hang for the request's whole time", time.Hour, 0, workTimeout, true},
		{"a hang for the target's timeout", time.Hour, 100 * time.Millisecond, workTimeout, true},
		{"a hang under a timeout that exceeds the deadline", time.Hour, time.Minute, workTimeout, true},
		{"a late failure", 5 * time.Second, 0, workTimeout, true},
		{"the deadline of a request that had little time left", time.Hour, 0, 4 * time.Second, false},
		{"the same, before the target's timeout", time.Hour, 2 * time.Second, 1900 * time.Millisecond, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := &Destination{
					target: &rules.Target{DeliverySettings: &rules.DeliverySettings{Timeout: test.timeout}, RequestSettings: new(rules.RequestSettings)}, kind: rules.Stdout,
					pool: NewPool(Options{Deadline: 9 * time.Second}), state: new(lazyState),
				}
				d.transport.Store(&transport{sender: failingSender{test.delay}})
				for range 5 {
					ctx, cancel := context.WithTimeout(t.Context(), test.remainingTimeout)
					d.Send(ctx, sender.Outgoing{Message: message.New([]byte("x"), nil)})
					cancel()
				}
				status := d.GetStatus()
				if status.IsOpen != test.isOpen || status.IsPaused || status.InFlight != 0 || status.LastFailure.Detail != "failed" || !status.LastFailedAt.Equal(time.Now()) {
					t.Errorf("the status is %+v, expected IsOpen %t and the last failure", status, test.isOpen)
				}
			})
		})
	}
}
