package workload

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

// Shape is the form in which messages are sent. They are written here and not by the
// product, so that it is not measured on its own output.
type Shape int

// The shapes.
const (
	Wrapped Shape = iota
	Unwrapped
	Bare
	Binary
	Structured
	Batch
	Eventarc
	BinaryInPubSub
	StructuredInPubSub
	// Parked is a dead letter of target-0 for a matching message, and otherwise an audit record.
	Parked
)

const (
	subscription = "projects/bench/subscriptions/orders"
	publishTime  = "2026-03-09T08:15:30.412Z"
	jsonType     = "application/json"
	eventType    = "application/cloudevents+json"
)

// perRequest is how many messages of this size one request holds.
func (s Shape) perRequest(size Size) int {
	if s == Batch && size <= MB {
		return Block
	}
	return 1
}

// IsInMessageFiles reports whether a message file can hold the shape.
func (s Shape) IsInMessageFiles() bool {
	return s == Wrapped || s == Structured || s == BinaryInPubSub || s == StructuredInPubSub || s == Parked
}

// render writes one request's worth of messages, numbering them from 0.
func (s Shape) render(messages []Message) (headers []Pair, body string) {
	m, id := messages[0], FormatID(0)
	switch s {
	case Unwrapped:
		return append([]Pair{
			{"X-Goog-Pubsub-Subscription-Name", subscription}, {"X-Goog-Pubsub-Message-Id", id}, {"X-Goog-Pubsub-Publish-Time", publishTime},
		}, m.Attributes...), m.Payload
	case Bare: // only the payload can carry the id
		return contentType(jsonType), `{"id":"` + id + `",` + m.Payload[1:]
	case Binary:
		return binaryOrderContext(m, id), m.Payload
	case Structured:
		return contentType(eventType), structured(m, id)
	case Batch:
		events := make([]string, len(messages))
		for i, m := range messages {
			events[i] = structured(m, FormatID(i))
		}
		return contentType("application/cloudevents-batch+json"), "[" + strings.Join(events, ",") + "]"
	case Eventarc:
		context := eventContext(id, "//pubsub.googleapis.com/projects/bench/topics/orders", "google.cloud.pubsub.topic.v1.messagePublished")
		return binaryContext(jsonType, context), envelope(m.Attributes, m.Payload)
	case BinaryInPubSub:
		return contentType(jsonType), envelope(binaryOrderContext(m, id), m.Payload)
	case StructuredInPubSub:
		return contentType(jsonType), envelope(contentType(eventType), structured(m, "order-"+TenantName(m.Tenant)))
	case Parked:
		record := []Pair{{"pushsieve-reason", "no-match"}}
		if m.ShouldMatch {
			record = []Pair{{"pushsieve-reason", "refused: returned HTTP 400"}, {"pushsieve-route", "route-0"}, {"pushsieve-target", "target-0"}}
		}
		record = append(record, Pair{"pushsieve-format", "1"}, Pair{"pushsieve-id", id}, Pair{"pushsieve-time", publishTime}, Pair{"pushsieve-shape", "push"})
		return contentType(jsonType), envelope(slices.Concat(m.Attributes, record), m.Payload)
	default:
		return contentType(jsonType), envelope(m.Attributes, m.Payload)
	}
}

func contentType(value string) []Pair { return []Pair{{"content-type", value}} }

func envelope(attributes []Pair, payload string) string {
	return fmt.Sprintf(`{"message":{"attributes":{%s},"data":"%s","messageId":%[3]q,"message_id":%[3]q,"publishTime":%[4]q,"publish_time":%[4]q},"subscription":%[5]q}`,
		members(attributes), base64.StdEncoding.EncodeToString([]byte(payload)), FormatID(0), publishTime, subscription)
}

func eventContext(id, source, kind string) []Pair {
	return []Pair{{"specversion", "1.0"}, {"id", id}, {"source", source}, {"type", kind}, {"time", publishTime}}
}

// orderContext carries the six attributes as extensions.
func orderContext(m Message, id string) []Pair {
	return slices.Concat(eventContext(id, "/shop/checkout", "com.example.order.paid"), m.Attributes)
}

func binaryOrderContext(m Message, id string) []Pair {
	if m.Encoding == Firestore {
		return binaryContext("application/protobuf",
			eventContext(id, "//firestore.googleapis.com/projects/bench/databases/(default)", "google.cloud.firestore.document.v1.created"))
	}
	return binaryContext(jsonType, orderContext(m, id))
}

func binaryContext(dataType string, context []Pair) []Pair {
	pairs := contentType(dataType)
	for _, p := range context {
		pairs = append(pairs, Pair{"ce-" + p.Key, p.Value})
	}
	return pairs
}

func structured(m Message, id string) string {
	return "{" + members(orderContext(m, id)) + `,"datacontenttype":"` + jsonType + `","data":` + m.Payload + "}"
}

func members(pairs []Pair) string {
	written := make([]string, len(pairs))
	for i, p := range pairs {
		written[i] = fmt.Sprintf("%q:%q", p.Key, p.Value)
	}
	return strings.Join(written, ",")
}
