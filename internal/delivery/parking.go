package delivery

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/pushsieve/pushsieve/internal/delivery/parked"
	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/delivery/sender"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/message"
)

// handleFailure applies the outcome table to a failed job.
func (d *Dispatcher) handleFailure(ctx context.Context, request Request, job *Job, failure *reason.Failure) Result {
	parkAt, outcome := decideOutcome(d.rules, request, job, failure.Code)
	if failure.IsTransient() && d.rules.DeadLetter != nil && d.isLastTaskAttempt(ctx, request, job) {
		parkAt, outcome = d.rules.DeadLetter, DeadLettered // before Cloud Tasks deletes it
	}
	result := job.newResult(outcome, failure)
	if parkAt == nil {
		return result
	}
	record := job.newRecord(failure.String())
	if result.ParkFailure = d.park(ctx, request, parkAt, record, job); result.ParkFailure != nil {
		result.Outcome = Unconfirmed
	}
	return result
}

// newRecord returns the job as it is stored on a topic or in a task.
func (j *Job) newRecord(reasonText string) parked.Record {
	record := parked.Record{Message: j.original, Edited: j.edited, Reason: reasonText, Route: j.route, Key: j.key.String(), Dedup: encodeDedup(j.dedup)}
	if j.target != nil {
		record.Target = j.target.Name
	}
	if j.renderTime != 0 {
		record.RenderTime = time.Unix(0, j.renderTime).UTC().Format(time.RFC3339Nano)
	}
	return record
}

// auditReason is the reason of every audit record.
const auditReason = "no-match"

// ShouldAudit decides at random whether a non-match is in the audit sample.
func (d *Dispatcher) ShouldAudit() bool {
	return d.rules.Audit.To != nil && rand.Float64() < d.rules.Audit.Sample
}

// audit parks a non-match. One that is too large to publish again is recorded without its payload.
func (d *Dispatcher) audit(ctx context.Context, request Request, job *Job) Result {
	parkAt := d.rules.Audit.To
	record := parked.Record{Message: job.original, Reason: auditReason, Route: job.route, NoData: !d.rules.Audit.Data}
	failure := d.park(ctx, request, parkAt, record, job)
	if failure != nil && failure.Code == reason.OverLimit && !record.NoData {
		record.NoData = true
		failure = d.park(ctx, request, parkAt, record, job)
	}
	if failure != nil {
		return Result{Outcome: Unconfirmed, ParkFailure: failure}
	}
	return Result{Outcome: Audited}
}

func (d *Dispatcher) park(ctx context.Context, request Request, parkAt *rules.Target, record parked.Record, job *Job) *reason.Failure {
	if isAbandoned(ctx) { // the redelivery would duplicate a parked copy
		return reason.NewTransient("the request was cancelled")
	}
	ctx, cancel := d.deadlines.beginParkingPhase(ctx)
	defer cancel()
	if ctx.Err() != nil { // encoding the rest of a large batch would delay the response
		return reason.NewNotSent(ctx)
	}
	record.RulesVersion = d.rules.Version
	parking := d.destinations.Get(parkAt)
	out := sender.Outgoing{Message: record.Encode(), IsRecord: true, Trace: request.Trace}
	out.Message.Hops = job.hops
	if !parking.IsTopic() { // a topic sets the time itself, and takes no key
		out.Message.Time = time.Now().UTC().Format(time.RFC3339Nano)
		out.IdempotencyKey = job.computeRecordKey(record, out.Message, request.Path).String()
	}
	parked.AddTrace(out.Message, request.Trace)
	return parking.Send(ctx, out)
}

// computeRecordKey returns a key that only the duplicates of record share. encoded is the result of record.Encode.
func (j *Job) computeRecordKey(record parked.Record, encoded *message.Message, path string) copyKey {
	if record.RenderTime != "" { // which differs between duplicates
		record.RenderTime = ""
		encoded = record.Encode()
	}
	if j.isAudit {
		return computeMessageKey(j.original, path).forRecord(encoded)
	}
	return j.key.forRecord(encoded)
}
