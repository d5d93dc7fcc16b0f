package delivery

import (
	"testing"

	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/message"
)

func TestOutcomeTable(t *testing.T) {
	withTopics := &rules.RuleSet{Retry: rules.NewTarget("retry"), DeadLetter: rules.NewTarget("dead")}
	parkingTarget := map[Outcome]*rules.Target{Retrying: withTopics.Retry, DeadLettered: withTopics.DeadLetter}
	target, pushed := rules.NewTarget("billing"), &message.Message{Shape: message.Push}
	ordered := &message.Message{Shape: message.Push, OrderingKey: "k"}

	for _, row := range []struct {
		name                string
		job                 Job
		code                reason.Code
		withTopics, without Outcome
	}{
		{"transient failure", Job{original: pushed, target: target}, reason.Unavailable, Retrying, Unconfirmed},
		{"transient failure with an ordering key", Job{original: ordered, target: target}, reason.Unavailable, Unconfirmed, Unconfirmed},
		{"transient failure before matching", Job{original: pushed}, reason.Unavailable, Unconfirmed, Unconfirmed},
		{"transient failure of a retry", Job{original: pushed, target: target, attempt: retryAttempt}, reason.Unavailable, Unconfirmed, Unconfirmed},
		{"permanent failure", Job{original: pushed, target: target}, reason.Refused, DeadLettered, Unconfirmed},
		{"permanent failure with an ordering key", Job{original: ordered, target: target}, reason.Refused, DeadLettered, Unconfirmed},
		{"permanent failure of a retry", Job{original: pushed, target: target, attempt: retryAttempt}, reason.TargetGone, DeadLettered, Unconfirmed},
		{"evaluation error", Job{original: pushed, target: target}, reason.EvaluationError, DeadLettered, Unconfirmed},
		{"unknown topic", Job{original: pushed}, reason.UnknownTopic, DeadLettered, Unconfirmed},
		{"schema violation from Pub/Sub", Job{original: pushed}, reason.SchemaViolation, DeadLettered, Invalid},
		{"schema violation from a direct sender", Job{original: &message.Message{Shape: message.Binary}}, reason.SchemaViolation, Invalid, Invalid},
		{"undecodable for a schema, from a direct sender", Job{original: &message.Message{Shape: message.Binary}}, reason.DecodeError, Invalid, Invalid},
		{"undecodable for a rule, from a direct sender", Job{original: &message.Message{Shape: message.Binary}, target: target}, reason.DecodeError, DeadLettered, Unconfirmed},
		{"transient failure of an ordering key that a queue would not order", Job{original: ordered, target: &rules.Target{DeliverySettings: &rules.DeliverySettings{Queue: target}}}, reason.Unavailable, Retrying, Unconfirmed},
		{"at the hop limit", Job{original: pushed, target: target, hops: maxHops}, reason.HopLimit, DeadLettered, Unconfirmed},
		{"past the hop limit", Job{original: pushed, hops: maxHops + 1}, reason.HopLimit, Unconfirmed, Unconfirmed},
		{"transient failure of a replay", Job{original: pushed, target: target, attempt: replayAttempt}, reason.Unavailable, Unconfirmed, Unconfirmed},
		{"permanent failure of a replay", Job{original: pushed, target: target, attempt: replayAttempt}, reason.Refused, Unconfirmed, Unconfirmed},
	} {
		t.Run(row.name, func(t *testing.T) {
			for ruleSet, expected := range map[*rules.RuleSet]Outcome{withTopics: row.withTopics, {}: row.without} {
				if parkAt, outcome := decideOutcome(ruleSet, Request{}, &row.job, row.code); outcome != expected || parkAt != parkingTarget[expected] {
					t.Errorf("topics configured: %t; got %v parked at %v, expected %v", ruleSet == withTopics, outcome, parkAt, expected)
				}
			}
		})
	}
}

func TestOnlyAccountedOutcomesAreAcknowledged(t *testing.T) {
	for outcome := range Outcome(OutcomeCount) {
		if expected := outcome != Unconfirmed && outcome != Invalid; outcome.ShouldAck() != expected {
			t.Errorf("%v.ShouldAck() = %t, expected %t", outcome, outcome.ShouldAck(), expected)
		}
	}
	if (Result{}).Outcome.ShouldAck() {
		t.Error("a result with no outcome is acknowledged")
	}
}
