package eval

import (
	"github.com/pushsieve/pushsieve/filter/internal/casefold"
	"github.com/pushsieve/pushsieve/filter/internal/value"
	"github.com/pushsieve/pushsieve/message"
)

// EventPrefix is the key prefix of a CloudEvent's context attributes.
const EventPrefix = "ce-"

// IsContextKey reports whether key has EventPrefix, in any case.
func IsContextKey(key string) bool {
	_, found := casefold.CutPrefix(key, EventPrefix)
	return found
}

// getAttribute is the one way in which rules, actions and expressions read an attribute. The result is an
// error only for the context of a compressed event that cannot be decompressed.
func (ev *Evaluation) getAttribute(key string, ignoreCase bool) value.Value {
	attribute := ev.Message.Attributes.Find(key, ignoreCase)
	if attribute == nil && ev.resolveExtensions {
		attribute = ev.Message.Attributes.Find(EventPrefix+key, ignoreCase)
	}
	// As in projection, a publisher's attribute wins over the payload's event, and that over Eventarc's wrapper.
	if ev.Message.MayBeCompressedEvent() && IsContextKey(key) && (attribute == nil || attribute.Origin == message.Projected) {
		event, err := ev.Message.DecompressEvent(ev.ctx)
		if err != nil {
			ev.ReadPayload() // records the same error, for formatError
			return value.Error(ev.payload.problem)
		}
		if event != nil {
			if attribute = event.Attributes.Find(key, ignoreCase); attribute != nil && attribute.Origin != message.Projected {
				attribute = nil // the publisher's, which an action has removed
			}
		}
	}
	if attribute == nil {
		return value.Value{}
	}
	return value.Text(attribute.Value)
}
