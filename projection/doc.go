// Package projection turns a request of any shape into one [message.Message],
// and a message into a request of any shape.
//
// A [Reader] takes Pub/Sub push (wrapped or not), CloudEvents (binary,
// structured or batch), Eventarc's messagePublished event and bare data. In all
// of them an event's context becomes ce-* attributes, so one rule fits all.
// [Render], [RenderForTopic] and [AppendLine] go the other way, and never alter
// the payload. [ToEvent] and [FromEvent] convert to and from the Event type of
// the CloudEvents SDK. docs/formats.md has the details.
package projection

// The header and the attribute that carry the hop count. Reading moves either into
// [message.Message.Hops]; rendering writes neither.
const (
	HopsHeader    = "Pushsieve-Hops"
	HopsAttribute = "pushsieve-hops"
)

// Attribute keys that this package interprets.
const (
	eventPrefix        = "ce-"
	keyID              = "ce-id"
	keySource          = "ce-source"
	keyType            = "ce-type"
	keySpecVersion     = "ce-specversion"
	keySubject         = "ce-subject"
	keyTime            = "ce-time"
	keyDataContentType = "ce-datacontenttype"
	keyDataSchema      = "ce-dataschema"
	keyContentType     = "content-type"
	keyTopic           = "relay.topic"
)

// The metadata of unwrapped push.
const (
	headerMessageID    = "X-Goog-Pubsub-Message-Id"
	headerPublishTime  = "X-Goog-Pubsub-Publish-Time"
	headerOrderingKey  = "X-Goog-Pubsub-Ordering-Key"
	headerSubscription = "X-Goog-Pubsub-Subscription-Name"
)

// The type and the source prefix of Eventarc's event for a Pub/Sub message.
const (
	messagePublished = "google.cloud.pubsub.topic.v1.messagePublished"
	pubSubSource     = "//pubsub.googleapis.com/"
)
