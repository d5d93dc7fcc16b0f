package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/pushsieve/pushsieve/internal/admission"
)

// Deadlines splits a request's time into a work phase, for evaluation and sends, and a shorter
// phase after it in which failed copies can still be parked. It is safe for concurrent use.
type Deadlines struct {
	workTimeout, parkingReserve time.Duration

	workStopped, parkingStopped context.Context
	// StopWork and StopParking end that phase at once in every request, as on shutdown.
	StopWork, StopParking context.CancelFunc
}

var errShutdown = errors.New("the server is shutting down")

// NewDeadlines returns the phases of requests that must end within total.
func NewDeadlines(total time.Duration) *Deadlines {
	reserve := min(total/4, 2*time.Second)
	responseReserve := reserve / 10
	d := &Deadlines{workTimeout: total - reserve, parkingReserve: reserve - responseReserve}
	d.workStopped, d.StopWork = newShutdownContext()
	d.parkingStopped, d.StopParking = newShutdownContext()
	return d
}

func newShutdownContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.Background())
	return ctx, func() { cancel(errShutdown) }
}

// BeginWork returns the context for the work phase of a request that arrived at start.
func (d *Deadlines) BeginWork(ctx context.Context, start time.Time) (context.Context, context.CancelFunc) {
	return withDeadlineOrStop(ctx, start.Add(d.workTimeout), d.workStopped)
}

// RestartWork returns a new work phase for one copy of a pulled message that has waited for its target.
func (d *Deadlines) RestartWork(work context.Context) (context.Context, context.CancelFunc) {
	return d.BeginWork(context.WithoutCancel(work), time.Now())
}

// beginParkingPhase returns a context that outlasts work, which came from BeginWork, by the parking reserve.
// It also bounds the other calls that follow a send, such as a write to the dedup store.
func (d *Deadlines) beginParkingPhase(work context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := work.Deadline()
	if now := time.Now(); now.After(deadline) && admission.IsLeased(work) {
		deadline = now
	}
	return withDeadlineOrStop(context.WithoutCancel(work), deadline.Add(d.parkingReserve), d.parkingStopped)
}

// isAbandoned reports whether the caller cancelled work, as when a sender disconnects. Such a message is redelivered.
func isAbandoned(work context.Context) bool {
	return work.Err() == context.Canceled && !errors.Is(context.Cause(work), errShutdown)
}

// withDeadlineOrStop returns a context with the values of request, which ends at deadline or with either argument.
func withDeadlineOrStop(request context.Context, deadline time.Time, stopped context.Context) (context.Context, context.CancelFunc) {
	if requestDeadline, ok := request.Deadline(); ok && requestDeadline.Before(deadline) {
		deadline = requestDeadline
	}
	ctx, cancel := context.WithDeadline(stopped, deadline)
	phase := &phaseContext{Context: ctx, request: request}
	if request.Done() == nil {
		return phase, cancel
	}
	propagateCancel := func() {
		if request.Err() == context.Canceled { // at a deadline, ctx ends by itself
			cancel()
		}
	}
	propagateCancel() // AfterFunc would do so only later, in a goroutine
	unregister := context.AfterFunc(request, propagateCancel)
	return phase, func() {
		unregister()
		cancel()
	}
}

// phaseContext adds the values of a request to a context that is not derived from it.
type phaseContext struct {
	context.Context
	request context.Context
}

func (c *phaseContext) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.request.Value(key)
}
