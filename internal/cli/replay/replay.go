// Package replay reads parked records from a file or a subscription, and either counts them (Inspect)
// or sends them through the current rules (Replayer).
package replay

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/pushsieve/pushsieve/internal/delivery"
	"github.com/pushsieve/pushsieve/internal/delivery/destination"
	"github.com/pushsieve/pushsieve/internal/delivery/sender"
	"github.com/pushsieve/pushsieve/internal/pipeline"
	"github.com/pushsieve/pushsieve/internal/rules"
)

const (
	// deadline bounds one message's evaluation, and each attempt to send its copies.
	deadline = 30 * time.Second
	// Messages that are being sent, or wait to be, are limited in both count and bytes.
	maxPendingMessages = 256
	maxPendingBytes    = 32 << 20
)

// Replayer sends records through the current rules. Run may be called once.
type Replayer struct {
	Rules *rules.RuleSet
	// Route, if set, is the only route whose copies are sent.
	Route *rules.Route
	// Topic is that of messages which name none.
	Topic string
	// AnyTarget sends a dead letter whose target is gone to the targets that its route has now.
	AnyTarget bool
	// AnyRoute sends one of Pub/Sub's own dead letters to every matching route if its own route is unknown.
	AnyRoute bool
	// Rate, if positive, is the maximum number of copies sent per second.
	Rate   float64
	DryRun bool
	Tasks  sender.TaskOptions
	// Stdout is the target "-". Stderr gets a line for each failure; its writes do not overlap.
	Stdout, Stderr io.Writer

	sender       *copySender // nil for a dry run
	origins      originCache
	reachable    map[*rules.Target]bool
	pendingBytes *semaphore.Weighted
	running      sync.WaitGroup

	mu     sync.Mutex // guards Stderr and the fields below
	report Report
	// lastByOrderingKey has a channel that is closed when the key's latest message has finished.
	lastByOrderingKey map[string]chan struct{}
}

// itemResult is the outcome of one item, the targets that were sent a copy, and the reasons why others were not.
type itemResult struct {
	outcome        Outcome
	sent, failures []string
}

// Run replays the records that reader selects. When ctx ends, it completes the sends in flight and starts no more.
func (r *Replayer) Run(ctx context.Context, reader *Reader) (Report, error) {
	r.report = Report{DryRun: r.DryRun, Messages: map[Outcome]int{}, Copies: map[string]int{}}
	r.origins, r.lastByOrderingKey, r.pendingBytes = originCache{}, map[string]chan struct{}{}, semaphore.NewWeighted(maxPendingBytes)
	r.reachable = r.findReachableTargets(reader.Selector.Targets)
	if !r.DryRun {
		pool := destination.NewPool(destination.Options{Tasks: r.Tasks, Stdout: r.Stdout, Deadline: deadline, OnlyTargets: r.reachable})
		defer pool.Close()
		onDedupError := func(err error) { r.printLine("the dedup store failed, so duplicates may be sent: " + err.Error()) }
		current, err := pipeline.New(r.Rules, delivery.Resources{Pool: pool, Deadlines: delivery.NewDeadlines(deadline), OnDedupError: onDedupError}, nil)
		if err != nil {
			return r.report, err
		}
		r.sender = newCopySender(current, r.Rate, r.printLine)
	}
	summary, err := reader.read(ctx, func(item *Item) bool { return r.startItem(ctx, item) })
	r.running.Wait()
	if r.report.ReadSummary = summary; summary.Read > summary.Selected {
		r.report.Messages[NotSelected] = summary.Read - summary.Selected
	}
	if ctx.Err() != nil { // it may have ended after the last record was read
		r.report.Stopped = StopInterrupted
	}
	return r.report, err
}

// findReachableTargets returns the targets that this run can send to, so that only their secrets are needed.
func (r *Replayer) findReachableTargets(selected []string) map[*rules.Target]bool {
	routes := r.Rules.Routes
	if r.Route != nil {
		routes = []*rules.Route{r.Route}
	}
	if r.AnyTarget && slices.ContainsFunc(selected, func(name string) bool { return r.Rules.Target(name) == nil }) {
		selected = nil
	}
	reachable := map[*rules.Target]bool{}
	for _, route := range routes {
		for _, target := range route.To {
			if !route.Shadow && (len(selected) == 0 || slices.Contains(selected, target.Name)) {
				reachable[target], reachable[target.Queue] = true, true
			}
		}
	}
	return reachable
}

// startItem evaluates item, and sends its copies in the background. Messages with one ordering key are sent sequentially.
func (r *Replayer) startItem(ctx context.Context, item *Item) (isSelected bool) {
	if !r.DryRun {
		item = item.clone()
	}
	copies, result := r.planItem(ctx, item)
	switch {
	case result.outcome == NotSelected:
		item.finish(false)
		return false
	case r.DryRun || len(copies) == 0:
		for _, c := range copies {
			result.sent = append(result.sent, c.Target.Name)
		}
		r.finishItem(item, result)
		return true
	}
	weight := int64(min(max(len(item.Message.Body), maxPendingBytes/maxPendingMessages), maxPendingBytes))
	if r.pendingBytes.Acquire(ctx, weight) != nil {
		r.finishItem(item, itemResult{outcome: Interrupted})
		return true
	}
	previous, dequeue := r.enqueueByOrderingKey(item.Message.OrderingKey)
	r.running.Go(func() {
		defer r.pendingBytes.Release(weight)
		defer dequeue()
		if previous != nil {
			<-previous
		}
		r.sender.send(ctx, item, copies, &result)
		r.finishItem(item, result)
	})
	return true
}

// enqueueByOrderingKey returns a channel that is closed when key's previous message has finished, or nil if there is none.
func (r *Replayer) enqueueByOrderingKey(key string) (previous <-chan struct{}, dequeue func()) {
	if key == "" {
		return nil, func() {}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	finished := make(chan struct{})
	previous, r.lastByOrderingKey[key] = r.lastByOrderingKey[key], finished
	return previous, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		close(finished)
		if r.lastByOrderingKey[key] == finished {
			delete(r.lastByOrderingKey, key)
		}
	}
}

func (r *Replayer) finishItem(item *Item, result itemResult) {
	switch {
	case result.outcome == Refused:
	case len(result.failures) > 0:
		result.outcome = Failed
	case result.outcome == Delivered && len(result.sent) == 0:
		result.outcome = Duplicate
	}
	item.finish(!r.DryRun && (result.outcome == Delivered || result.outcome == Duplicate))

	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Messages[result.outcome]++
	for _, target := range result.sent {
		r.report.Copies[target]++
	}
	if item.IsPubSubDeadLetter && len(result.sent) > 0 {
		r.report.NewIDs++
	}
	for _, failure := range result.failures {
		fmt.Fprintln(r.Stderr, item.formatFailure(failure))
	}
}

func (r *Replayer) printLine(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintln(r.Stderr, line)
}
