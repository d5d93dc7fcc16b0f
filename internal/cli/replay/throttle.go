package replay

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/pushsieve/pushsieve/internal/delivery"
	"github.com/pushsieve/pushsieve/internal/delivery/destination"
	"github.com/pushsieve/pushsieve/internal/rules"
)

const (
	// maxStallDuration is how long a target may accept nothing before the copies that it throttles fail.
	maxStallDuration = time.Minute
	// maxStallFailures is the number of such failures after which no copy waits for the target.
	// It is above 1 so that a single copy which is always throttled does not fail all the others.
	maxStallFailures = 3

	minRetryDelay     = time.Second
	pausePollInterval = 100 * time.Millisecond
)

// throttle decides whether a copy waits for a target that responded with 429, or with 503 and Retry-After.
// The server leaves that wait to Pub/Sub's redelivery, which a replay does not have.
type throttle struct {
	destinations *destination.Set
	printLine    func(string)

	mu     sync.Mutex
	stalls map[*rules.Target]*stall
}

// stall is a target's state from its first throttled copy until it accepts one.
type stall struct {
	startedAt    time.Time // zero while the target accepts copies
	failureCount int
}

// shouldRetry must be called with the result of every copy.
func (t *throttle) shouldRetry(c *delivery.Result) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	current := t.stalls[c.Target]
	if c.Outcome == delivery.Delivered && current != nil {
		*current = stall{}
	}
	if c.Target == nil || c.Failure == nil || !c.Failure.IsTransient() {
		return false
	}
	wasSent := !c.Failure.IsPaused
	if wasSent && c.Failure.Status != http.StatusTooManyRequests && !t.isPaused(c.Target) {
		return false
	}
	if current == nil {
		current = new(stall)
		t.stalls[c.Target] = current
		t.printLine(c.Target.Name + ": the target is throttling, so its copies wait; --rate sets a lower rate")
	}
	if current.startedAt.IsZero() {
		current.startedAt = time.Now()
	}
	if wasSent && time.Since(current.startedAt) >= maxStallDuration {
		current.failureCount++
		return false
	}
	return current.failureCount < maxStallFailures
}

func (t *throttle) isPaused(target *rules.Target) bool {
	return t.destinations.Get(target).GetStatus().IsPaused
}

// waitForTargets waits for at least minRetryDelay, and until no target of copies is paused or ctx ends.
func (t *throttle) waitForTargets(ctx context.Context, copies []rules.Copy) {
	for delay := minRetryDelay; len(copies) > 0; delay = pausePollInterval {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
		if !slices.ContainsFunc(copies, func(c rules.Copy) bool { return t.isPaused(c.Target) }) {
			return
		}
	}
}
