// Package delivery accounts for copies of messages. The dispatcher skips a duplicate, sends anything
// else, and parks what fails where the outcome table in outcome.go says.
package delivery

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/pushsieve/pushsieve/internal/delivery/dedup"
	"github.com/pushsieve/pushsieve/internal/delivery/destination"
	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/delivery/sender"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/internal/tracing"
)

// Resources outlive a version of the rules.
type Resources struct {
	Pool      *destination.Pool
	Deadlines *Deadlines
	// OnDedupError is called for each failure of the dedup store.
	OnDedupError func(error)
	// Tracer is nil unless spans are exported.
	Tracer trace.Tracer
}

// Request is the metadata that all jobs of one inbound request share.
type Request struct {
	// Path scopes the ids of messages that have no subscription and no source.
	Path string
	// Trace is propagated to destinations. Span is the message's, or nil if that is not sampled.
	Trace tracing.Context
	Span  *tracing.Span
	// IsUnordered says that the subscription does not keep the order of an ordering key.
	IsUnordered bool
	// IsFromGoogle says that Pub/Sub or Eventarc sent the request, whatever its shape.
	IsFromGoogle bool
	// TaskAttempt counts from 1 in a callback from Cloud Tasks, and is otherwise 0.
	TaskAttempt int
}

// Dispatcher runs jobs under one version of the rules. It is safe for concurrent use.
type Dispatcher struct {
	rules        *rules.RuleSet
	pool         *destination.Pool
	destinations *destination.Set
	// dedup detects a redelivery, or a repeated idempotency key (duplicates.go).
	dedup *dedup.Store
	// routeDedup holds the keys of the routes' dedup settings (route_dedup.go), and is nil if there are none.
	// It is a separate store so that other traffic cannot evict its entries.
	routeDedup *dedup.Store
	deadlines  *Deadlines
}

// NewDispatcher opens the destinations of ruleSet. It inherits the breakers and dedup entries of previous, which may be nil.
func NewDispatcher(ruleSet *rules.RuleSet, resources Resources, previous *Dispatcher) (*Dispatcher, error) {
	if previous == nil {
		previous = &Dispatcher{rules: &rules.RuleSet{}}
	}
	destinations, err := resources.Pool.Open(ruleSet, previous.destinations)
	if err != nil {
		return nil, err
	}
	store := previous.dedup
	if old := previous.rules.Dedup; old.Window != ruleSet.Dedup.Window || old.Firestore != ruleSet.Dedup.Firestore {
		store = dedup.New(ruleSet.Dedup.Window, ruleSet.Dedup.Firestore, resources.OnDedupError)
	}
	routeStore := previous.routeDedup
	if !ruleSet.HasRouteDedup {
		routeStore = nil
	} else if routeStore == nil || previous.rules.Dedup.Firestore != ruleSet.Dedup.Firestore {
		routeStore = dedup.New(0, ruleSet.Dedup.Firestore, resources.OnDedupError)
	}
	return &Dispatcher{rules: ruleSet, pool: resources.Pool, destinations: destinations, dedup: store, routeDedup: routeStore, deadlines: resources.Deadlines}, nil
}

// Destinations returns the run-time state of the targets.
func (d *Dispatcher) Destinations() *destination.Set { return d.destinations }

// MessageJobs holds the jobs of one message, and their results.
type MessageJobs struct {
	Request Request
	Jobs    []Job
	// Results is set by Dispatch, and has an entry for each job.
	Results []Result
}

// Dispatch runs all jobs concurrently. Those for one target never wait for those for another,
// also across the messages of a batch. ctx comes from [Deadlines.BeginWork].
func (d *Dispatcher) Dispatch(ctx context.Context, batch []MessageJobs) {
	type jobReference struct {
		messageJobs *MessageJobs
		index       int
	}
	var jobs []jobReference
	for i := range batch {
		batch[i].Results = make([]Result, len(batch[i].Jobs))
		for index := range batch[i].Jobs {
			jobs = append(jobs, jobReference{&batch[i], index})
		}
	}
	getTargetIndex := func(i int) int {
		if target := jobs[i].messageJobs.Jobs[jobs[i].index].target; target != nil {
			return target.Index
		}
		return -1
	}
	runInGroups(ctx, d.pool.Admission(), len(jobs), getTargetIndex, func(i int) {
		messageJobs, index := jobs[i].messageJobs, jobs[i].index
		messageJobs.Results[index] = d.runJob(ctx, messageJobs.Request, &messageJobs.Jobs[index])
	})
}

func (d *Dispatcher) runJob(ctx context.Context, request Request, job *Job) (result Result) {
	if !job.isAudit {
		var span *tracing.Span
		request, span = startCopySpan(request, job)
		defer result.EndSpan(span)
	}
	defer func() {
		if value := recover(); value != nil {
			result = job.newResult(Unconfirmed, reason.FromPanic(value))
		}
	}()
	if job.isAudit {
		return d.audit(ctx, request, job)
	}
	return d.sendUnlessDuplicate(ctx, request, job)
}

// IsInvalid reports, without side effects, whether the job's outcome will be Invalid.
func (d *Dispatcher) IsInvalid(request Request, job *Job) bool {
	if job.failure == nil {
		return false
	}
	_, outcome := decideOutcome(d.rules, request, job, job.failure.Code)
	return outcome == Invalid
}

func (d *Dispatcher) sendOrPark(ctx context.Context, request Request, job *Job) Result {
	if job.failure != nil {
		return d.handleFailure(ctx, request, job, job.failure)
	}
	if result, isHandled := d.enqueue(ctx, request, job); isHandled {
		return result
	}
	start := time.Now()
	out := sender.Outgoing{Message: cmp.Or(job.edited, job.original), IdempotencyKey: job.key.String(), Trace: request.Trace}
	if job.renderTime != 0 {
		out.RenderTime = time.Unix(0, job.renderTime)
	}
	failure := d.destinations.Get(job.target).Send(ctx, out)
	duration := time.Since(start)

	result := job.newResult(Delivered, nil)
	if failure != nil {
		result = d.handleFailure(ctx, request, job, failure)
	}
	result.Duration = duration
	return result
}
