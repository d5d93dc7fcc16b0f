package delivery

import (
	"errors"
	"fmt"
	"time"

	"github.com/pushsieve/pushsieve/internal/delivery/parked"
	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/message"
)

// Job is one copy of a message for one target, or a whole message that failed before it was matched.
type Job struct {
	original *message.Message
	edited   *message.Message // the result of the route's action, or nil
	route    string
	target   *rules.Target // nil for a whole message
	key      copyKey
	// renderTime is now() in the templates of every attempt, in Unix nanoseconds. It is 0 if the target has none.
	renderTime int64
	dedup      *rules.CopyDedup // nil unless one of its routes has a dedup key
	attempt    attemptKind
	hops       int             // the hop count of the message, or for a retry that of its record
	isAudit    bool            // it is a non-match to be parked
	failure    *reason.Failure // set if the job has failed without a send
}

type attemptKind uint8

const (
	firstAttempt attemptKind = iota
	retryAttempt
	replayAttempt
)

// maxHops is how many times a message may be forwarded.
const maxHops = 8

var (
	atHopLimitFailure   = &reason.Failure{Code: reason.HopLimit, Detail: fmt.Sprintf("the message has been forwarded %d times", maxHops)}
	pastHopLimitFailure = &reason.Failure{Code: reason.HopLimit, Detail: fmt.Sprintf("the message arrived after more than %d hops, so it is in a loop", maxHops)}
)

// CheckHops returns a failure for a message that is past the hop limit, which is neither sent nor parked.
func CheckHops(m *message.Message) *reason.Failure {
	if m.Hops > maxHops {
		return pastHopLimitFailure
	}
	return nil
}

// NewJobs returns a job for each copy that the rules require. The path is [Request.Path].
func NewJobs(m *message.Message, path string, copies []rules.Copy) []Job {
	if len(copies) == 0 {
		return nil
	}
	messageKey := computeMessageKey(m, path)
	jobs := make([]Job, len(copies))
	for i, c := range copies {
		job := Job{original: m, edited: c.Edited, route: c.Route.Name, target: c.Target, hops: m.Hops}
		switch {
		case c.RuleErr != nil:
			job.failure = reason.New(reason.EvaluationError, c.RuleErr)
		case c.ActionErr != nil:
			job.failure = reason.New(reason.ActionError, c.ActionErr)
		case m.Hops >= maxHops:
			job.failure = atHopLimitFailure
		}
		if c.Target.Expressions != nil {
			job.renderTime = time.Now().UnixNano()
		}
		if c.Dedup.Keys != nil {
			job.dedup = &copies[i].Dedup
		}
		if c.IsPlain() {
			job.key = messageKey.forCopy("", c.Target.Name)
		} else {
			job.key = messageKey.forCopy(c.Route.Name, c.Target.Name)
		}
		jobs[i] = job
	}
	return jobs
}

// NewFailedJob returns the job for a whole message that has failed. The route is the only one that applied to it, or "".
func NewFailedJob(m *message.Message, path, route string, failure *reason.Failure) Job {
	return Job{original: m, route: route, key: computeMessageKey(m, path), hops: m.Hops, failure: failure}
}

// NewAuditJob returns the job that parks a non-match. The route is the only one that was evaluated, or "".
func NewAuditJob(m *message.Message, route string) Job {
	return Job{original: m, route: route, hops: m.Hops, isAudit: true}
}

var errNotACopy = errors.New("the message is not the parked record of a copy; the retry subscription must push wrapped messages")

// NewRetryJob returns the job for the one copy in a record from the retry topic.
func NewRetryJob(ruleSet *rules.RuleSet, recordMessage *message.Message, path string) Job {
	record, err := parked.Decode(recordMessage)
	key, hasKey := parseKey(record.Key)
	switch {
	case errors.Is(err, parked.ErrNewerFormat): // during a rollout, another instance can read it
		return NewFailedJob(recordMessage, path, "", reason.New(reason.Unavailable, err))
	case err != nil:
		return NewFailedJob(recordMessage, path, "", reason.New(reason.BadRecord, err))
	case !hasKey || record.Target == "" || record.NoData:
		return NewFailedJob(recordMessage, path, "", reason.New(reason.BadRecord, errNotACopy))
	}
	key.contentHash = hashKeyedContent(record.Message)
	ruleSet.AttachDecoder(record.Message)
	if record.Edited != nil {
		record.Edited.ShareDecoder(record.Message) // the action may have removed a label
	}
	job := Job{
		original: record.Message, edited: record.Edited, route: record.Route, target: ruleSet.Target(record.Target),
		key: key, dedup: decodeDedup(record.Dedup), attempt: retryAttempt, hops: recordMessage.Hops,
	}
	job.restoreRenderTime(&record)
	if job.target == nil {
		job.target = rules.NewTarget(record.Target) // only named in the dead letter
		job.failure = &reason.Failure{Code: reason.TargetGone, Detail: "the current rules have no target of this name"}
	}
	return job
}

// NewReplayJobs returns a job for each of the record's pending copies. A failed one is not parked again.
func NewReplayJobs(record *parked.Record, copies []rules.Copy) []Job {
	jobs := NewJobs(record.Message, "", copies)
	recordedKey, hasKey := parseKey(record.Key)
	for i := range jobs {
		job := &jobs[i]
		job.attempt = replayAttempt
		if job.target.Name == record.Target {
			job.restoreRenderTime(record)
		}
		// A key that cannot be recomputed comes from the record. It stays marked as random, so a forged one never reaches the dedup store.
		if job.key.isRandom && hasKey && job.target.Name == record.Target {
			job.key.bytes = recordedKey.bytes
		}
	}
	return jobs
}

func (j *Job) restoreRenderTime(record *parked.Record) {
	if renderTime, err := time.Parse(time.RFC3339Nano, record.RenderTime); err == nil {
		j.renderTime = renderTime.UnixNano()
	}
}

// Message returns the message as it was first received.
func (j *Job) Message() *message.Message { return j.original }

func (j *Job) newResult(outcome Outcome, failure *reason.Failure) Result {
	return Result{Outcome: outcome, Route: j.route, Target: j.target, Failure: failure, key: j.key}
}
