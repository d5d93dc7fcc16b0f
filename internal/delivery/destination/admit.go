package destination

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/pushsieve/pushsieve/internal/admission"
	"github.com/pushsieve/pushsieve/internal/delivery/breaker"
	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/delivery/sender"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/projection"
)

// The defaults of max_concurrency. Publishes share calls and a connection, so a topic can have more.
const (
	defaultMaxConcurrency      = 100
	defaultTopicMaxConcurrency = 1000
)

func (d *Destination) getMaxConcurrency() int {
	if d.kind == rules.Topic {
		return cmp.Or(d.target.MaxConcurrency, defaultTopicMaxConcurrency)
	}
	return cmp.Or(d.target.MaxConcurrency, defaultMaxConcurrency)
}

// admit returns a permit for one send, unless the breaker or the target's share refuses it.
func (d *Destination) admit(ctx context.Context, out sender.Outgoing) (*admission.Permit, *reason.Failure) {
	if ctx.Err() != nil {
		return nil, reason.NewNotSent(ctx)
	}
	s := d.state.get()
	if err := s.breaker.Allow(); err != nil {
		return nil, newBreakerFailure(err)
	}
	share := &s.share
	isParking := out.IsRecord && d.kind != rules.Queue
	if isParking {
		share = &s.parkingShare
	}
	permit, err := d.pool.options.Admission.Admit(ctx, share, admission.Demand{
		MaxConcurrency: d.getMaxConcurrency(), EstimatedBytes: d.estimateBytes(ctx, out), PayloadBytes: len(out.Message.Body),
		NeedsConnection: d.kind == rules.URL || d.kind == rules.Queue, IsParking: isParking,
	})
	if err != nil {
		return nil, reason.New(reason.Unavailable, err)
	}
	if s.breaker.IsPaused() { // a pause may have begun while this copy waited
		permit.Release()
		return nil, newBreakerFailure(breaker.ErrPaused)
	}
	if permit.HasRestartedDeadline() { // the sends ahead of it may have hung
		if err := s.breaker.Allow(); err != nil {
			permit.Release()
			return nil, newBreakerFailure(err)
		}
	}
	return permit, nil
}

func newBreakerFailure(err error) *reason.Failure {
	return &reason.Failure{Code: reason.Unavailable, Detail: err.Error(), IsPaused: errors.Is(err, breaker.ErrPaused)}
}

// estimateBytes is 0 for a message that goes to a URL unchanged, since that send reads the inbound buffer.
func (d *Destination) estimateBytes(ctx context.Context, out sender.Outgoing) int {
	size := len(out.Message.Body)
	if d.target.Expressions != nil || d.target.RemoveFields != nil {
		// The decoded payload outlives this send, so it is decoded now, while ctx still charges the request.
		// An error is cached, and fails the copy only if its target reads the payload.
		view, _ := out.Message.View(ctx)
		return 2 * max(size, len(view.Bytes))
	}
	if d.kind == rules.URL && out.Format == projection.Same && !out.IsRecord {
		return 0
	}
	return 2 * size
}

// recordResponse updates the breaker, which exists to save waiting. A prompt response of any status closes it.
// requestCtx is the send's context without the target's timeout.
func (d *Destination) recordResponse(requestCtx context.Context, response sender.Response, start time.Time) {
	s, failure := d.state.get(), response.Failure
	if failure == nil {
		s.recordSuccess()
		return
	}
	now := time.Now()
	s.recordFailure(failure, now)
	s.breaker.Pause(response.RetryAfter)

	// fullTimeout is nearly the whole work phase. A send that fails after that long has hung, even if the deadline ended it.
	fullTimeout := d.pool.options.Deadline * 3 / 5
	if d.target.Timeout > 0 {
		fullTimeout = min(fullTimeout, d.target.Timeout)
	}
	switch elapsed := now.Sub(start); {
	case !failure.IsTransient():
		if failure.Code == reason.Refused {
			s.breaker.RecordSuccess()
		}
	case elapsed >= fullTimeout:
		s.breaker.RecordHang(start)
	case requestCtx.Err() != nil: // our own deadline, a shutdown or a sender that disconnected
	case elapsed >= fullTimeout/2: // as when a gateway responds with 504
		s.breaker.RecordHang(start)
	default:
		s.breaker.RecordSuccess()
	}
}
