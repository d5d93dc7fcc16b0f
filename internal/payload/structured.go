package payload

import (
	"context"

	"github.com/pushsieve/pushsieve/message"
	"github.com/pushsieve/pushsieve/projection"
)

// bytesPerAttribute is the memory that projection allocates for an attribute, besides its text.
const bytesPerAttribute = 256

// MayBeCompressedEvent implements [message.Decompressor]. The body of a binary event is always data.
func (*Set) MayBeCompressedEvent(m *message.Message) bool {
	return m.Shape != message.Binary && detectCodec(m.Body) != nil
}

// decodeDecompressed decodes content, which is m's payload once decompressed, as if m had not been compressed.
func (s *Set) decodeDecompressed(ctx context.Context, m *message.Message, schema *Schema, content []byte) (view message.View, err error) {
	var event *message.Message
	if s.MayBeCompressedEvent(m) {
		event = projectEvent(m, content)
	}
	if event == nil {
		view, err = decodeUncompressed(ctx, m, schema, content)
	} else {
		// Projection copies the context, and data that is a string or base64.
		if err := reserveMemory(ctx, len(content)+bytesPerAttribute*len(event.Attributes)); err != nil {
			return message.View{}, err
		}
		view, err = s.Decode(ctx, event) // its body is JSON, so this recurses once
	}
	view.Event, view.IsEventKnown = event, true
	return view, err
}

// projectEvent returns m with this body, or nil unless projection finds a structured event in it.
func projectEvent(m *message.Message, body []byte) *message.Message {
	event := *m
	event.Body, event.Base64, event.Original = body, nil, nil
	if !projection.ProjectEvent(&event) {
		return nil
	}
	return &event
}
