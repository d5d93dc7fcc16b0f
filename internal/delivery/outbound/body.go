package outbound

import (
	"context"
	"strings"

	"github.com/pushsieve/pushsieve/filter"
	"github.com/pushsieve/pushsieve/internal/admission"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/message"
	"github.com/pushsieve/pushsieve/projection"
)

// renderPayload evaluates the target's expressions, and returns m with the target's body, if it has one, as its payload.
func (b *Builder) renderPayload(ctx context.Context, m *message.Message) (_ *message.Message, values []filter.Value, err error) {
	reservedBytes := 0
	if b.target.Expressions != nil {
		// The values are copies, and the body is a copy of them. One reservation for both keeps
		// concurrent sends from each holding a half while they wait for the other.
		reservedBytes = 2 * len(m.Payload())
		if err := reserveMemory(ctx, reservedBytes); err != nil {
			return nil, nil, err
		}
		if values, err = b.target.Expressions.EvalContext(ctx, m, make([]filter.Value, 0, 8)); err != nil {
			return nil, nil, err
		}
	}
	if b.body == nil {
		return m, values, nil
	}
	bodyBytes := b.body.EstimateBytes(values)
	if err := reserveMemory(ctx, 2*bodyBytes-reservedBytes); err != nil {
		return nil, nil, err
	}
	body := b.body.Render(make([]byte, 0, bodyBytes+bodyBytes/16), values)
	admission.Unreserve(ctx, reservedBytes-2*len(body)) // a small body of a large payload holds little while it is sent
	return b.replacePayload(m, body), values, nil
}

const (
	mediaJSON          = "application/json"
	mediaEventPrefix   = "application/cloudevents"
	keyDataContentType = "ce-datacontenttype"
)

var (
	jsonContent    = message.Attribute{Key: "content-type", Value: mediaJSON, Origin: message.Header}
	bareAttributes = message.Attributes{jsonContent}
)

func (b *Builder) replacePayload(m *message.Message, body []byte) *message.Message {
	if b.endpoint.Kind == rules.URL && b.target.Format == projection.Same {
		// Such a receiver expects its own JSON, and is told nothing else about the message.
		return &message.Message{Shape: message.Bare, Attributes: bareAttributes, Body: body, Data: body, Hops: m.Hops}
	}
	out := cloneWithBody(m, body)
	if out.Shape == message.Structured {
		out.Shape = message.Binary
	}
	for i := range out.Attributes {
		if a := &out.Attributes[i]; a.Origin == message.Projected { // the payload that it came from is gone
			a.Origin = message.Header
		}
	}
	labelAsJSON(out)
	return out
}

// cloneWithBody returns a clone of m that has no reference to its payload.
func cloneWithBody(m *message.Message, body []byte) *message.Message {
	out := m.Clone()
	out.Body, out.Data, out.Base64, out.Validated = body, body, nil, nil
	out.SetDecoder(nil)
	return out
}

// labelAsJSON replaces the attributes that describe the encoding of m's former payload.
func labelAsJSON(m *message.Message) {
	kept := m.Attributes[:0]
	for _, a := range m.Attributes {
		key := strings.ToLower(a.Key)
		if key == keyDataContentType {
			a.Value = mediaJSON
		}
		if key != jsonContent.Key && !projection.IsEncodingLabel(key) && !strings.HasPrefix(key, "googclient_schema") {
			kept = append(kept, a)
		}
	}
	m.Attributes = kept
	m.Attributes.Set(jsonContent)
}
