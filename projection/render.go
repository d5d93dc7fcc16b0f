package projection

import (
	"bytes"
	"net/http"
	"slices"

	"github.com/pushsieve/pushsieve/message"
)

// Request is a message as the headers and body of a POST.
type Request struct {
	// Header is the caller's to change.
	Header http.Header
	// Body is sent one segment after another. Segments may be the message's own
	// bytes, so they are read-only and last as long as the message does.
	Body [][]byte
}

// Render returns m as a request, with its attributes, id and ordering key as they
// are now. The result depends on nothing but its arguments. It fails only for a
// message that arrived as a CloudEvent and has been changed into an invalid one.
func Render(m *message.Message, f Format) (Request, error) {
	if err := f.check(); err != nil {
		return Request{}, err
	}
	if f == Same {
		return renderSame(m)
	}
	if f.isEvent() {
		return renderEvent(m, f, f == CloudEventsStructured)
	}
	m, err := withCurrentBody(m)
	switch {
	case err != nil:
		return Request{}, err
	case f == PubSub:
		return renderEnvelope(m), nil
	}
	return renderUnwrapped(m, f), nil
}

func renderSame(m *message.Message) (Request, error) {
	switch m.Shape {
	case message.Push:
		return renderEnvelope(m), nil
	case message.Unwrapped, message.Bare:
		return renderUnwrapped(m, Same), nil
	case message.Eventarc:
		return renderEventarc(m), nil
	}
	return renderEvent(m, Same, m.Shape == message.Structured)
}

func renderEvent(m *message.Message, f Format, structured bool) (Request, error) {
	e, err := newOutboundEvent(m, f, toHTTP)
	if err != nil {
		return Request{}, err
	}
	return e.buildRequest(structured), nil
}

// RenderForTopic returns m as the data and attributes of a Pub/Sub message. The
// two CloudEvents formats follow the Pub/Sub binding, and all others give the body
// with every attribute. The caller checks Pub/Sub's limits. data is read-only.
func RenderForTopic(m *message.Message, f Format) (data []byte, attributes map[string]string, err error) {
	data, list, err := RenderListForTopic(m, f)
	if err != nil {
		return nil, nil, err
	}
	return data, list.Map(), nil
}

// RenderListForTopic is [RenderForTopic] with the attributes as a list, which is read-only.
func RenderListForTopic(m *message.Message, f Format) (data []byte, attributes message.Attributes, err error) {
	if err := f.check(); err != nil {
		return nil, nil, err
	}
	if !f.isEvent() {
		if m, err = withCurrentBody(m); err != nil {
			return nil, nil, err
		}
		return m.Body, m.Attributes, nil
	}
	e, err := newOutboundEvent(m, f, toTopic)
	if err != nil {
		return nil, nil, err
	}
	attributes = slices.Clone(e.attributes)
	if f == CloudEventsStructured {
		attributes.Set(message.Attribute{Key: keyContentType, Value: mediaStructured})
		return joinSegments(e.encodeStructured()), attributes, nil
	}
	if label, found := e.findDataEncoding(); found && label.Key == keyDataEncoding {
		attributes.Set(message.Attribute{Key: keyContentEncoding, Value: label.Value})
	}
	if rest := e.encodeDisplaced(); len(rest) > 0 {
		attributes.Set(message.Attribute{Key: overflowKey, Value: string(rest)})
	}
	if contentType := e.getBinaryContentType(); contentType != "" && !classifyMediaType(contentType).isCloudEvents() {
		attributes.Set(message.Attribute{Key: keyContentType, Value: contentType})
	}
	return joinSegments(e.data), attributes, nil
}

// withCurrentBody returns m or, for a structured event whose context was changed, a copy with a
// re-encoded body. Any other body is the publisher's payload and is never modified.
func withCurrentBody(m *message.Message) (*message.Message, error) {
	if m.Shape != message.Structured {
		return m, nil
	}
	e, err := newOutboundEvent(m, Same, toTopic)
	if err != nil || e.isUnchanged() {
		return m, err
	}
	current := m.Clone()
	current.Body, current.Base64 = joinSegments(e.encodeStructured()), nil
	if id, _ := e.attributes.Exact(keyID); id.Value != extractContext(m.Attributes).id {
		current.Attributes.Set(id)
	}
	return current, nil
}

func joinSegments(segments [][]byte) []byte {
	if len(segments) == 1 {
		return segments[0]
	}
	return bytes.Join(segments, nil)
}

// headerSet fills an http.Header whose values share one allocation.
type headerSet struct {
	header http.Header
	values []string
}

func newHeaderSet(size int) headerSet {
	const callerHeaderCount = 3
	return headerSet{make(http.Header, size+callerHeaderCount), make([]string, 0, size)}
}

func (h *headerSet) set(canonicalName, value string) {
	h.values = append(h.values, value)
	h.header[canonicalName] = h.values[len(h.values)-1 : len(h.values) : len(h.values)]
}
