// Package destination applies a target's policy to each send: its breaker, share of capacity, template and timeout.
// A rules.Target is the configuration; a Destination is that target at run time, with its secrets resolved.
package destination

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pushsieve/pushsieve/internal/delivery/outbound"
	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/delivery/sender"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/internal/rules/secret"
)

// Destination is a target at run time. It is safe for concurrent use.
type Destination struct {
	target  *rules.Target
	address string
	kind    rules.Kind
	pool    *Pool
	state   *lazyState
	// transport is nil until the first send to a plain URL, since the rules may have 200,000 of those.
	transport atomic.Pointer[transport]
}

// transport builds and sends a destination's requests.
type transport struct {
	builder *outbound.Builder // nil for a queue
	sender  sender.Sender
}

func (d *Destination) getTransport() *transport {
	if d.transport.Load() == nil {
		opened, _ := d.pool.openTransport(d.target, new(secret.Resolver)) // Open has checked the target, which has no secret
		d.transport.CompareAndSwap(nil, opened)
	}
	return d.transport.Load()
}

// Send returns nil once the destination has accepted the message. A panic fails this send alone.
func (d *Destination) Send(ctx context.Context, out sender.Outgoing) (failure *reason.Failure) {
	defer func() {
		if value := recover(); value != nil {
			failure = reason.FromPanic(value)
		}
	}()
	out.Format = d.target.Format
	permit, failure := d.admit(ctx, out)
	if failure != nil {
		return failure
	}
	defer permit.Release()
	ctx = permit
	out, failure = d.buildRequest(ctx, out)
	if ctx.Err() != nil {
		return reason.NewNotSent(ctx)
	}
	if failure != nil {
		d.state.get().recordFailure(failure, time.Now())
		return failure
	}
	permit.BeginSend()
	start := time.Now()
	if d.target.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.target.Timeout)
		defer cancel()
	}
	response := d.getTransport().sender.Send(ctx, out)
	d.recordResponse(permit, response, start)
	return response.Failure
}

// Name returns the target's name.
func (d *Destination) Name() string { return d.target.Name }

// IsTopic reports whether the target is a Pub/Sub topic.
func (d *Destination) IsTopic() bool { return d.kind == rules.Topic }
