// Package parked turns a message that was not delivered into a record for the
// audit, retry or dead-letter destination, and back. Users store these records:
// docs/formats.md is their contract, and testdata holds one of each kind.
package parked

import (
	"github.com/pushsieve/pushsieve/internal/tracing"
	"github.com/pushsieve/pushsieve/message"
)

// Record is a message, and why it was parked.
type Record struct {
	// Message is the message as it arrived.
	Message *message.Message
	// Edited is the result of the route's action, or nil.
	Edited *message.Message
	// NoData says that the payload is left out.
	NoData bool

	Reason       string
	RulesVersion string
	// These are set in a record of one copy. Route without Target means that only that route was
	// evaluated.
	Route, Target, Key string
	// RenderTime is now() for the templates of Target, in RFC 3339. It is empty if there are none.
	RenderTime string
	// Dedup holds the hashed keys of the routes' dedup, if any.
	Dedup string
	// Trace is set by Decode. AddTrace stores it, and Encode does not.
	Trace tracing.Context
	// ParkedAt is the publish time of the message that contained the record, in RFC 3339. Decode sets it.
	ParkedAt string
	// IsPubSubDeadLetter says that Pub/Sub dead-lettered Message itself, and so gave it a new id. Decode sets it.
	IsPubSubDeadLetter bool
}

const version = "1"

// The attributes that a record adds.
const (
	prefix          = "pushsieve-"
	keyVersion      = prefix + "format"
	keyData         = prefix + "data"
	keyReason       = prefix + "reason"
	keyRules        = prefix + "rules"
	keyRoute        = prefix + "route"
	keyTarget       = prefix + "target"
	keyID           = prefix + "id"
	keyTime         = prefix + "time"
	keyOrderingKey  = prefix + "ordering-key"
	keyShape        = prefix + "shape"
	keyTopic        = prefix + "topic"
	keySubscription = prefix + "subscription"
	keyAttempt      = prefix + "attempt"
	keyMessageHops  = prefix + "message-hops"
	keyWrapper      = prefix + "wrapper"
	keyHeaders      = prefix + "headers"
	keyAction       = prefix + "action"
	keyRenderTime   = prefix + "render-time"
	keyDedup        = prefix + "dedup"
	keyPacked       = prefix + "packed"

	// KeyIdempotency also goes with a copy that is sent to a topic.
	KeyIdempotency = prefix + "idempotency-key"
)

const dataOmitted = "omitted"

type field struct {
	key   string
	value *string
}

// listTextFields maps attribute keys to string fields, for both Encode and Decode.
func (r *Record) listTextFields() []field {
	m := r.Message
	return []field{
		{keyReason, &r.Reason}, {keyRules, &r.RulesVersion}, {keyRoute, &r.Route}, {keyTarget, &r.Target}, {KeyIdempotency, &r.Key},
		{keyID, &m.ID}, {keyTime, &m.Time}, {keyOrderingKey, &m.OrderingKey}, {keyTopic, &m.Topic}, {keySubscription, &m.Subscription},
		{keyRenderTime, &r.RenderTime}, {keyDedup, &r.Dedup},
	}
}
