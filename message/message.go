// Package message defines the message type that every other package works on, whichever wire
// format it arrived in.
package message

import (
	"slices"

	"github.com/pushsieve/pushsieve/internal/jsonwalk"
)

// Message is a Pub/Sub message, a CloudEvent or a bare payload, as rules see it. Build one
// with [New].
//
// Its byte slices may alias a request's buffer, and are never written to. Its strings do not
// alias that buffer. Any number of goroutines may read a Message; to modify one that is
// shared, Clone it first.
type Message struct {
	// Attributes holds the publisher's attributes and the projected ones.
	Attributes Attributes
	// Data is the event's data where Body is a structured CloudEvent: empty but not
	// nil if the event has none. Otherwise it is Body or nil. Read it with Payload.
	Data []byte
	// Body is the payload exactly as published.
	Body []byte
	// Base64 is Body in standard padded base64, if the envelope held it in that form. It avoids
	// encoding Body again, and may always be nil.
	Base64 []byte
	// Original is the body of Eventarc's event as received. It lets an unchanged message be forwarded
	// byte for byte, and may always be nil.
	Original []byte
	// Validated holds the parts of Body that projection found to be valid JSON. It avoids scanning them
	// again for a rule, and may always be nil.
	Validated *jsonwalk.Validated
	// IsDecoded says that the payload is JSON as rules read it, whatever its labels say. Tests in a rules file set it.
	IsDecoded bool

	// ID is Pub/Sub's message id, or the id of a CloudEvent that was sent directly.
	ID string
	// Time is the publish time, or a directly sent CloudEvent's time, as it was written.
	Time         string
	OrderingKey  string
	Subscription string
	// Topic is the topic's name, short or full, where the URL or Eventarc gave it.
	Topic           string
	DeliveryAttempt int

	Shape Shape
	// Wrapper holds ce-* headers verbatim: Eventarc's around a Pub/Sub message, and a binary
	// event's where the percent-encoding must be preserved.
	Wrapper Attributes
	// Hops counts the proxies that have passed this message on.
	Hops int

	lazy *lazyView // set by SetDecoder
}

// New returns a Pub/Sub message with the given payload and publisher attributes.
// Either may be nil. It copies attributes and shares payload, which the caller
// must not modify while the message is in use.
func New(payload []byte, attributes map[string]string) *Message {
	return &Message{Attributes: FromMap(attributes), Body: payload, Data: payload}
}

// Payload returns the bytes that [Message.View] decodes: Data if it is
// set, and otherwise Body. A structured CloudEvent with no data has no payload.
func (m *Message) Payload() []byte {
	if m.Data != nil || m.Shape == Structured {
		return m.Data
	}
	return m.Body
}

// Clone returns a copy whose fields and attributes can be changed. It shares the payload and its View.
func (m *Message) Clone() *Message {
	clone := *m
	clone.Attributes = slices.Clone(m.Attributes)
	return &clone
}
